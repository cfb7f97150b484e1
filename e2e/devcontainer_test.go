package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"emberbox/testenv/registry"
)

// gitLayer returns a layer with this machine's git, and with a file of root's in /app.
func (c checkout) gitLayer() v1.Layer {
	tree := c.t.TempDir()
	c.sh(`programs="$(command -v git) $(git --exec-path)/git $(git --exec-path)/git-remote-https"
		scripts="$(git --exec-path)/git-submodule $(git --exec-path)/git-sh-*"
		cp -L --parents $programs $scripts $(ldd $programs | grep -o '[[:space:]]/[^ ]*' | sort -u) ` + tree + `
		chmod 755 ` + tree + `; mkdir ` + tree + `/app; echo old >` + tree + `/app/of-the-image`)
	return registry.TreeLayer(c.t, tree)
}

// addDevcontainer commits a dev container whose image is busybox with gitLayer. Its start command leaves a server in the
// background.
func (c checkout) addDevcontainer(tag string) {
	config := v1.Config{Env: []string{"PATH=/usr/bin:/bin"}}
	image := tinyImage(c.t, "devcontainer/"+tag+":1", config, c.gitLayer())
	text := `{
		// Both editors and Emberbox read this.
		"name": "Site", "image": "` + image + `", "remoteUser": "app", "workspaceFolder": "/app",
		"containerEnv": {"SITE": "${localWorkspaceFolderBasename}"},
		"remoteEnv": {"PATH": "${containerEnv:PATH}:/more", "LIBS": "${containerEnv:LIBS}:/lib"},
		"onCreateCommand": ["mkdir", "node_modules"],
		"postCreateCommand": {
			"copy": "cp src/parser node_modules/index.html",
			"say": "echo made by $(id -un); test -z \"$FAIL\"",
		},
		"postStartCommand": "httpd -p 8000 -h node_modules",
		"forwardPorts": [8000],
	}`
	must(c.t, os.Mkdir(filepath.Join(c.dir, ".devcontainer"), 0o755),
		os.WriteFile(filepath.Join(c.dir, ".devcontainer/devcontainer.json"), []byte(text), 0o644))
	c.sh("git add . && git commit -qm 'A dev container'")
}

// says runs a command that must succeed, and must say each of the texts on stderr.
func (c checkout) says(script string, texts ...string) {
	c.t.Helper()
	_, stderr, err := c.try(script)
	c.t.Log(stderr)
	must(c.t, err)
	for _, text := range texts {
		if !strings.Contains(stderr, text) {
			c.t.Errorf("%s did not say %q", script, text)
		}
	}
}

// expectDevcontainer checks a sandbox that was made from addDevcontainer's file.
func (c checkout) expectDevcontainer(name, page string) {
	c.t.Helper()
	c.expect("emberbox exec "+name+` -- 'echo $(id -un) $PWD $SITE ${PATH##*:} $LIBS
		touch new src/new; ls -d of-* .git 2>/dev/null | wc -l
		for i in $(seq 60); do wget -qO- 127.0.0.1:8000 && break; sleep 1; done'`, "app /app site /more :/lib\n1\n"+page)
	c.expect("emberbox preview "+name+" | grep -c '^8000 .*private'; emberbox ps "+name+" | grep -c 'start .*running'", "1\n1")
}

func TestSlowCLIBuildsADevContainer(t *testing.T) {
	cli := newOperator(t)
	cli.dropsTemplate("site")
	cli.dropsTemplate("kept")
	local := cli.server.newCheckout(t)
	local.addDevcontainer("template")
	local.sh("echo secret >.env; echo src >.dockerignore")

	const build = "emberbox template build site . --memory 256 --disk 2G"
	local.says(build, "Building the dev container .devcontainer/devcontainer.json", "uploading", "made by app")
	local.says(build, "the server has it", "site is up to date")
	local.sh("echo changed >src/parser")
	local.says("emberbox template build site .", "uploading", "made by app")
	local.says(build+" --no-cache", "made by app")
	local.expect("emberbox template ls site | grep -c ready", "3")

	local.sh("emberbox create box --template site")
	local.expectDevcontainer("box", "changed")
	local.fails("emberbox exec box -- cat .env", "No such file")

	local.sh("emberbox exec box -- 'echo mine >/app/work'; emberbox snapshot box --name tuned")
	local.says("emberbox template build kept --from-snapshot tuned --copy package.json:copied", "The context of 1 file ")
	local.sh("emberbox create again --template kept")
	local.expect("emberbox exec again -- 'cat work; grep -c PEG copied'", "mine\n1")
}

func TestSlowARepositoryBringsItsDevContainer(t *testing.T) {
	cli := newOperator(t)
	c, local, key := cli.server.client(t), cli.server.newCheckout(t), newKey()
	local.addDevcontainer("repo")
	host := gitHost(t, key, "acme/site.git")
	sharedWorld(t).handle(t, "dev.good.test", host)
	local.publish(host, key)
	c.Secret(object{"name": "dev_token", "value": key, "hosts": []string{"dev.good.test"}, "auth": object{"type": "basic"}})
	const create = "emberbox create --memory 256 --disk 2G --allow other.test "
	const url = " --repo https://dev.good.test/acme/site.git --secret TOKEN=dev_token"

	local.says(create+"plain --repo .", "site has a dev container", "add --devcontainer")
	local.says(create+"plain-clone"+url, "site.git has a dev container")
	local.sh("emberbox rm plain plain-clone; echo uncommitted >src/parser")

	local.says(create+"here --repo . --devcontainer", "Running postCreateCommand", "made by app", "Published port 8000")
	local.expectDevcontainer("here", "uncommitted")
	local.expect("emberbox diff here --list | xargs", "added new added src/new")
	local.says(create+"cloned --devcontainer"+url, "made by app")
	local.expectDevcontainer("cloned", "by hand")
	local.expect(`for box in here cloned; do emberbox inspect $box | grep ^template; done | uniq | wc -l`, "1")

	local.fails(create+"broken --repo . --devcontainer -e FAIL=1", "postCreateCommand exited with code 1. No sandbox was kept")
	local.fails(create+"broken --devcontainer=other.json"+url, "has no other.json")
	local.expect(`emberbox ls --json | grep '^    "name"' | sort | xargs`, "name: cloned, name: here,")

	// With nothing left in the background, the start command ends and lets the sandbox be idle.
	local.sh("emberbox exec here -- 'kill $(pidof httpd)'")
	local.sh(`for i in $(seq 60); do emberbox ps here | grep -q 'start .*exited' && exit; sleep 1; done; false`)
}

func TestSlowACloneAndACheckoutGiveADockerfileTheSameContext(t *testing.T) {
	cli := newOperator(t)
	local, key := cli.server.newCheckout(t), newKey()
	local.sh(`mkdir .devcontainer
		echo '{"build": {"dockerfile": "Dockerfile", "context": ".."}}' >.devcontainer/devcontainer.json
		printf 'FROM scratch\nCOPY . /' >.devcontainer/Dockerfile; printf 'package.json\n.devcontainer' >.dockerignore
		ln -s parser src/link; chmod -R go=u-w .; git add . && git commit -qm 'A Dockerfile'; echo ignored >.env`)
	host := gitHost(t, key, "acme/site.git")
	sharedWorld(t).handle(t, "context.good.test", host)
	local.publish(host, key)
	cli.server.client(t).Secret(object{
		"name": "context_token", "value": key, "hosts": []string{"context.good.test"}, "auth": object{"type": "basic"},
	})

	// The server refuses the agent after the upload, which spares the test a build.
	const create = "emberbox create --memory 256 --disk 2G --devcontainer --agent nobody --repo "
	local.fails(create+".", "The context of 4 files")
	local.fails(create+"https://context.good.test/acme/site.git --secret TOKEN=context_token", "the server has it")
	cli.Prints("[]", "ls", "--json")
}

func TestCLICopiesFilesIntoATemplate(t *testing.T) {
	cli := newOperator(t)
	cli.dropsTemplate("copied")
	local := cli.server.newCheckout(t)
	local.sh(`chmod 751 src/parser; ln -s parser src/link; touch src/a.log; echo '**/*.log' >.dockerignore
		printf 'from: %s\nsteps:\n- copy: {from: src, to: /app}\n' ` + tinyImage(t, "cli/copied:1", v1.Config{}) + ` >spec.yaml`)
	const build = `cd ..; emberbox template build copied -f site/spec.yaml --memory 256 --disk 2G ` +
		`--copy '*.json:/app/' --run 'cd /app; echo $(ls) $(stat -c %a parser) $(cat link)'`
	local.says(build, "The context of 3 files", "link package.json parser 751 by hand")
	local.sh("echo unrelated >notes")
	local.says(build, "copied is up to date")
}
