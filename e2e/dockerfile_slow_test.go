//go:build slow

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"emberbox/template/recipe"
	"emberbox/testenv"
	"emberbox/testenv/apitest"
)

// probe prints what a program finds in an image: who it is and where, its variables, and the files that the
// tests' Dockerfiles make.
const probe = `echo "id $(id -u):$(id -g)" $(id -G); echo "dir $PWD"; env | while read -r line; do echo "env $line"; done
	for top in /app /home/app /home/web /run/mydb /litter /cache /scratch /mnt/input; do
		[ -e $top ] || continue
		find $top -exec stat -c 'file %N %F %a %u:%g' {} + 2>/dev/null
		find $top -type f -exec stat -c 'size %n %s' {} + -exec md5sum {} + 2>/dev/null
	done; true`

// sharedLines returns the lines of a probe's output that must be the same in a container and in a sandbox, sorted.
func sharedLines(output string) []string {
	lines := slices.DeleteFunc(strings.Split(output, "\n"), func(line string) bool {
		// The authority's files are in different places.
		return strings.HasPrefix(line, "env HOSTNAME=") || strings.Contains(line, "=/dev/emberbox/") ||
			strings.HasPrefix(line, "env PWD=")
	})
	slices.Sort(lines)
	return lines
}

// buildFrom builds a template with the CLI, and returns the build's log.
func (cli operator) buildFrom(name string, args ...string) string {
	cli.T.Helper()
	_, log, code := cli.Try(slices.Concat([]string{"template", "build", name, "--memory", "256"}, args)...)
	if code != 0 {
		cli.T.Fatalf("the build gave %d:\n%s", code, log)
	}
	return log
}

func TestSlowDockerfilesComeOutAsUnderDocker(t *testing.T) {
	c := withDocker(t)
	docker := c.patiently(object{"from_template": recipe.DockerTemplate, "vcpu": 1})
	docker.unpack("testdata/dockerfiles", "/src", ".")
	// Only the server knows the operator's mirror.
	const debian = registryHost + "/library/debian:bare"
	docker.sh("docker pull -q " + debian + " && docker tag " + debian + " debian:bare")

	for _, row := range []struct {
		name  string
		flags string // for both builders
	}{
		{name: "plain"},
		{name: "stages"},
		{name: "arguments", flags: "--target development --build-arg TAG=1 --build-arg COLOUR=blue"},
		{name: "heredocs"},
		{name: "mounts"},
		{name: "user"},
		{name: "ignored"},
		{name: "removals"},
		{name: "scratch"},
		{name: "debian"},
	} {
		t.Run(row.name, func(t *testing.T) {
			cli, c := c.server.bareOperator(t), c.server.client(t)
			name := "as-docker-" + row.name
			t.Cleanup(func() { cli.Try("template", "rm", name) })
			cli.buildFrom(name, append(strings.Fields(row.flags), "testdata/dockerfiles/"+row.name)...)
			got := sharedLines(c.create(object{"from_template": name, "disk_mib": nil}).sh(probe))

			docker := docker
			docker.client = client{c.Inside(docker.Sandbox), c.server}
			docker.sh("docker build -q -t " + row.name + " " + row.flags + " /src/" + row.name)
			run := script(`docker run --rm --entrypoint /bin/sh ` + row.name + ` -c "$PROBE"`)
			run["env"] = object{"PROBE": probe}
			want := sharedLines(strings.TrimSpace(docker.exec(run).Stdout))
			// With no WORKDIR, Docker starts in /. BuildKit gives an image from scratch that WORKDIR.
			if i := slices.Index(want, "dir /"); i >= 0 && row.name != "scratch" {
				want[i] = "dir /workspace"
			}
			// A sandbox has more variables, such as USER and LANG.
			got = slices.DeleteFunc(got, func(line string) bool {
				variable, _, _ := strings.Cut(line, "=")
				return strings.HasPrefix(line, "env ") && !strings.Contains(strings.Join(want, "\n"), variable+"=")
			})
			hasFiles := slices.ContainsFunc(want, func(line string) bool { return strings.HasPrefix(line, "size ") })
			if !slices.Equal(got, want) || !hasFiles {
				t.Errorf("the sandbox has:\n%s\n\nand the container:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
			}
		})
	}
}

func TestSlowADockerfileIsRebuiltFromItsCacheAfterARestart(t *testing.T) {
	c := withDocker(t)
	cli := c.server.operator(t)
	cli.dropsTemplate("api")
	dir := folder(t, map[string]string{"main": "one", "Dockerfile": "FROM " + registryHost + `/shell:1
RUN cat /proc/sys/kernel/random/uuid >/installed
COPY main /app/
USER app
ENTRYPOINT ["sh", "-c"]
CMD ["echo \"it's $(cat app/main) as $(id -un)\"; exec sleep 99999"]
`})
	edit := func(name, content string) {
		// The size of main and its time stay, so only its content tells.
		path := filepath.Join(dir, name)
		old, err := os.Stat(path)
		must(t, err, os.WriteFile(path, []byte(content), 0o644))
		must(t, os.Chtimes(path, old.ModTime(), old.ModTime()))
	}
	if log := cli.buildFrom("api", dir, "--entrypoint"); !strings.Contains(log, "\nit's one as app\n") {
		t.Errorf("the entrypoint did not run:\n%s", log)
	}
	first := c.create(object{"from_template": "api", "disk_mib": nil})
	if got := first.process("start", "").Status; got != "running" {
		t.Errorf("the entrypoint is %s", got)
	}

	must(t, c.server.stop())
	c.server.start(t)
	edit("main", "two")
	if log := cli.buildFrom("api", dir, "--entrypoint"); !strings.Contains(log, "Waking the builder") {
		t.Errorf("the builder was not kept:\n%s", log)
	}
	second := c.create(object{"from_template": "api", "disk_mib": nil})
	second.expect("cat /app/main /installed", "two"+first.sh("cat /installed"))

	// Neither a mistake nor a build that is cut short takes the template away.
	const from = "FROM " + registryHost + "/shell:1\n"
	for text, want := range map[string][]string{
		from + "\nRUNN true\n": {"step_failed: Dockerfile:3: ", "unknown instruction: RUNN"},
		from + "RUN true\nRUN echo no such $((6*7)); exit 3\n": {
			"Dockerfile:3: ", "exit code: 3", "its last output:\nno such 42",
		},
		from + "COPY missing /\n":                {"Dockerfile:2: ", "missing"},
		"FROM " + registryHost + "/shell:none\n": {"image_pull_failed: Dockerfile:1: ", "check the name and the tag"},
	} {
		edit("Dockerfile", text)
		cli.Try("template", "build", "api", dir)
		failure := template{apitest.Template{Name: "api"}, c}.latest().ErrorMessage
		for _, part := range want {
			if !strings.Contains(failure, part) {
				t.Errorf("%q gave %q, without %q", text, failure, part)
			}
		}
	}
	edit("Dockerfile", from+"RUN echo begun $((6*7)); sleep 99999\n")
	cli.Run("template", "build", "api", dir, "--detach")
	api := template{apitest.Template{Name: "api"}, c}
	api.followLog("begun 42")
	c.server.kill()
	c.server.start(t)
	c.create(object{"from_template": "api", "disk_mib": nil}).expect("cat /app/main", "two")
}

func TestSlowADockerfileHasItsSecretsAndItsRulesAndNoMore(t *testing.T) {
	c, w := withDocker(t), sharedWorld(t)
	password, key := newKey(), newKey()
	w.images.Protect("builders/", "robot", password)
	private := tinyImage(t, "builders/private:1", v1.Config{})
	c.Secret(object{
		"name": "pulls", "value": password, "hosts": []string{registryHost}, "auth": object{"type": "basic", "username": "robot"},
	})
	token := c.bearerFor("good.test", "fetches", key)
	text := `FROM debian:bare
COPY --from=` + private + ` /etc/group /from-private
ARG TOKEN
ENV KEPT=$TOKEN
RUN --mount=type=secret,id=TOKEN curl -fsS -H "Authorization: Bearer $(cat /run/secrets/TOKEN)" https://good.test/dockerfile \
 && echo "token=$TOKEN" >/settings
RUN curl -sS http://other.test/ >/other; curl -sS -o /dev/null -w '%{http_code}' >/registry \
    http://192.0.0.1:5/v2/` + registryHost + `/builders/private/manifests/1
`
	app := c.template("confined", object{
		"dockerfile": object{"text": text}, "secrets": object{"TOKEN": token.Name},
		"network": rules{AllowOut: []string{"good.test"}},
	}).finished().ready()
	w.gotKey(t, "/dockerfile", key)
	if log := app.logHas(`Refused "other.test"`); strings.Contains(log, key) || strings.Contains(log, password) {
		t.Errorf("the log has a key:\n%s", log)
	}
	b := c.create(object{"from_template": app.Name})
	b.expect(`head -1 /from-private; cat /settings /other /registry; echo "[$KEPT]"`, "root:x:0:\ntoken=\n401[]")
}

func TestSlowComposeRunsInTheDockerTemplate(t *testing.T) {
	c := withDocker(t)
	b := c.patiently(object{
		"from_template": "docker", "vcpu": 1, "network": rules{AllowOut: []string{"good.test", registryHost}},
	})
	b.unpack(folder(t, map[string]string{
		"Dockerfile": "FROM " + registryHost + "/shell:1\nRUN mkdir /site && wget -qO /site/page http://good.test/\n",
		"compose.yaml": `services:
  site:
    build: .
    command: httpd -f -p 8000 -h /site
  client:
    image: ` + registryHost + `/library/debian:bare
    depends_on: [site]
    command: >
      sh -c 'curl -s --retry 30 --retry-all-errors http://site:8000/page; echo; curl -sS https://good.test/compose; echo;
      curl -s http://other.test/ || echo refused'
`,
	}), "/workspace", ".")
	b.start("up", "docker compose up --no-log-prefix --exit-code-from client", object{"user": "user"})
	testenv.Within(t, 4*testenv.Patience(), "compose has ended", func() bool { return b.process("up", "").Status == "exited" })
	if log := b.log("up", 0); strings.Count(log, "hello from good.test\n") != 2 || !strings.Contains(log, "refused\n") {
		t.Errorf("compose printed:\n%s", log)
	}
	b.intercepted("good.test", "/compose")
	b.logged(traffic{Host: "other.test", Verdict: "blocked"})

	// A template of its snapshot has the images, and starts the daemon again.
	request := object{"name": "stack", "build_spec": object{"from_snapshot": b.snapshot(nil).ID}}
	stack := template{as[apitest.Template](c.Call("POST", "/templates", request).Is(202)), c}
	t.Cleanup(func() { c.Call("DELETE", stack.Path(""), nil) })
	stack.finished().ready()
	next := c.patiently(object{"from_template": stack.Name})
	next.await("docker info >/dev/null 2>&1")
	next.expect("docker run --rm workspace-site cat /site/page", "hello from good.test")
}

func TestSlowADevContainerWithADockerfileIsBuilt(t *testing.T) {
	c := withDocker(t)
	cli := c.server.operator(t)
	cli.dropsTemplate("dev")
	dir := folder(t, map[string]string{
		"main":                     "source",
		".devcontainer/Dockerfile": "FROM " + registryHost + "/shell:1\nARG FLAVOUR\nCOPY tool /\nRUN echo $FLAVOUR >/flavour\n",
		".devcontainer/tool":       "a tool\n",
		".devcontainer/devcontainer.json": `{
			"build": {"dockerfile": "Dockerfile", "args": {"FLAVOUR": "mint"}}, // its context is this folder
			"remoteUser": "app", "workspaceFolder": "/srv/project", "postCreateCommand": "cp main installed",
		}`,
	})
	cli.buildFrom("dev", dir)
	b := c.create(object{"from_template": "dev", "disk_mib": nil})
	b.expect("id -un; pwd; cat /tool /flavour installed", "app\n/srv/project\na tool\nmint\nsource")
}
