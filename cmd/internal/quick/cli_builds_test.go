package quick

import (
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"testing/fstest"

	"emberbox/core"
	"emberbox/server/api"
	"emberbox/testenv/apitest"
)

const devcontainerFile = ".devcontainer/devcontainer.json"

// project makes a directory called site.
func project(t *testing.T, files map[string]string) string {
	tree := fstest.MapFS{}
	for name, text := range files {
		tree[name] = &fstest.MapFile{Data: []byte(text)}
	}
	dir := filepath.Join(t.TempDir(), "site")
	must(t, os.CopyFS(dir, tree))
	return dir
}

// submitted returns the spec that a build gives the server, and what the CLI said. The build itself is cancelled.
func submitted(c apitest.CLI, args ...string) (core.BuildSpec, string) {
	c.T.Helper()
	_, said, code := c.Try(append([]string{"template", "build", "site", "--detach"}, args...)...)
	if code != 0 {
		c.T.Fatalf("%q gave %d: %s", args, code, said)
	}
	c.Try("template", "cancel", "site")
	return *apitest.JSONOf[api.Template](c, "template", "show", "site").BuildSpec, said
}

func TestCLIFindsWhatToBuild(t *testing.T) {
	c := start(t).cli()
	const from = "FROM " + absentImage + "\n"
	dir := project(t, map[string]string{
		"Dockerfile": from, "deploy/api": "ARG V\n" + from, "app.py": "", "deploy/api.dockerignore": "*\n!app.py",
		"size.yaml":      "memory_mib: 512\nbuild_spec: {ports: [3000]}",
		devcontainerFile: `{"build": {"dockerfile": "../Dockerfile", "args": {"A": "1"}}, "postCreateCommand": "make"}`,
	})

	spec, said := submitted(c, dir, "--entrypoint", "--port", "8000", "-f", filepath.Join(dir, "size.yaml"))
	want := core.BuildSpec{
		Dockerfile: &core.Dockerfile{Text: from, Name: "Dockerfile", Dir: "."},
		Context:    spec.Context, UseEntrypoint: true, Ports: []int{3000, 8000},
	}
	if !reflect.DeepEqual(spec, want) || !strings.Contains(said, "add --devcontainer") || !strings.Contains(said, "of 6 files") {
		t.Errorf("got %+v: %s", spec, said)
	}
	c.Prints("Dockerfile", "template", "ls")
	c.Prints("3000 8000", "template", "show", "site")

	spec, said = submitted(c, dir, "-f", filepath.Join(dir, "deploy/api"), "--target", "dev", "--build-arg", "V=2")
	if d := spec.Dockerfile; d.Name != "api" || d.Target != "dev" || d.Args["V"] != "2" || !strings.Contains(said, "of 1 file ") {
		t.Errorf("got %+v: %s", d, said)
	}

	for _, args := range [][]string{{dir, "--devcontainer"}, {"-f", filepath.Join(dir, devcontainerFile)}} {
		spec, said = submitted(c, append(args, "--build-arg", "B=2", "--run", "mine")...)
		steps := []core.Step{
			{Workdir: "/workspaces/site"}, {Copy: &core.StepCopy{From: ".", To: "/workspaces/site/"}},
			{Run: "make"}, {Run: "mine"},
		}
		if !reflect.DeepEqual(spec.Steps, steps) || len(spec.Dockerfile.Args) != 2 ||
			!strings.Contains(said, "the server has it") {
			t.Errorf("%q gave %+v: %s", args, spec, said)
		}
	}
	c.Prints("copy . to /workspaces/site/", "template", "show", "site")

	if spec, _ = submitted(piped(from, c), "-f", "-"); spec.Dockerfile == nil || spec.Context != "" {
		t.Errorf("a Dockerfile on stdin gave %+v", spec)
	}
}

func TestCLIBuildMistakesComeBeforeAnyUpload(t *testing.T) {
	c := start(t).cli()
	const image = `{"image": "` + absentImage + `"}`
	plain := project(t, map[string]string{"app.py": ""})
	docker := project(t, map[string]string{"Dockerfile": "FROM " + absentImage, "data/big": ""})
	must(t, os.Truncate(filepath.Join(docker, "data/big"), core.MaxContextBytes))
	several := project(t, map[string]string{
		".devcontainer/a/devcontainer.json": image, ".devcontainer/b/devcontainer.json": "{\n" + `"features": {"x": {}}}`,
	})
	for cause, args := range map[string][]string{
		"has no Dockerfile and no":        {plain},
		"is not a directory":              {filepath.Join(plain, "app.py")},
		"no step copies files":            {plain, "--from", absentImage},
		"there is no gone to copy":        {plain, "--from", absentImage, "--copy", "gone:/"},
		"must be inside the context":      {plain, "--from", absentImage, "--copy", "../a:/"},
		"give FROM:TO":                    {plain, "--copy", "app.py"},
		"are for a Dockerfile":            {"--from", absentImage, "--target", "dev"},
		"emberbox secret set":             {docker, "--secret", "id=npmrc,src=.npmrc"},
		"2.0 GiB  data/big":               {docker},
		"leave out one of them":           {"-f", filepath.Join(docker, "Dockerfile"), "--from", absentImage},
		"leave out --devcontainer":        {docker, "--devcontainer"},
		"or --devcontainer=.devcontainer": {several},
		"line 2: features is not":         {several, "--devcontainer=.devcontainer/b/devcontainer.json"},
		"no snapshot":                     {"--from-snapshot", "gone"},
	} {
		_, said, code := c.Try(append([]string{"template", "build", "site"}, args...)...)
		if code != 1 || !strings.Contains(said, cause) || strings.Contains(said, "uploading") {
			t.Errorf("%q gave %d: %s", args, code, said)
		}
	}
	c.Fails(1, "a name first", "template", "build", ".")
	c.Fails(1, "needs --repo", "create", "--devcontainer")
	c.Fails(1, "leave out --image", "create", "--devcontainer", "--repo", plain, "--image", absentImage)
	c.Prints("[]", "ls", "--json")
}

func TestARepositorysDockerfileGetsOnlyWhatItSees(t *testing.T) {
	c := start(t).cli()
	dir := project(t, map[string]string{
		devcontainerFile: `{"build": {"dockerfile": "../Dockerfile", "context": "../tools"}}`, ".gitignore": "*.log",
		"Dockerfile": "FROM " + absentImage + "\nCOPY . /opt", "tools/a": "", "tools/b.log": "", "app.py": "",
	})
	// Each create fails, since nothing can be built here.
	createAfter := func(script, says string) {
		t.Helper()
		shell := exec.Command("sh", "-ec", script)
		shell.Dir = dir
		must(t, shell.Run())
		c.Fails(1, says, "create", "--repo", dir, "--devcontainer")
	}
	createAfter("git init -q; git add .; git -c user.name=A -c user.email=a@example.com commit -qm First", "of 1 file ")
	createAfter("echo changed >app.py; touch -d @5 tools/a", "the server has it")
	createAfter("echo changed >tools/a", "uploading")
	createAfter("sed -i /COPY/d Dockerfile", "No sandbox was kept")
	createAfter("echo again >tools/a", "No sandbox was kept")
	if cached := apitest.JSONOf[[]api.Template](c, "template", "ls", "--all"); countCached(cached) != 3 {
		t.Errorf("got %+v", cached)
	}
}

func countCached(templates []api.Template) (n int) {
	for _, t := range templates {
		if t.Owner == core.CachedTemplate {
			n++
		}
	}
	return n
}
