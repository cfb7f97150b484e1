package devcontainer_test

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os/exec"
	"reflect"
	"strings"
	"testing"
	"testing/fstest"

	"pgregory.net/rapid"

	"emberbox/core"
	"emberbox/internal/property"
	"emberbox/template/devcontainer"
)

const place = ".devcontainer/devcontainer.json"

var digest = "sha256:" + strings.Repeat("0", 64)

func project(text string) func(string) ([]byte, error) {
	return fstest.MapFS{
		place: {Data: []byte(text)}, ".devcontainer/Dockerfile": {Data: []byte("FROM a\n")}, "Dockerfile": {Data: []byte("FROM b\n")},
	}.ReadFile
}

func read(text string) (devcontainer.Container, error) {
	return devcontainer.Read(place, "site", project(text))
}

func env(key, value string) core.Step { return core.Step{Env: &core.StepEnv{Key: key, Value: value}} }

func asJSON(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

func TestAFileBecomesAPlainSpec(t *testing.T) {
	text := "\ufeff" + strings.ReplaceAll(`// A comment
{
	"name": "Site", "customizations": {"vscode": {"extensions": ["a"]}}, "features": {}, "capAdd": ["SYS_PTRACE"],
	"image": " node:22 ", /* another */
	"containerEnv": {"PORT": 3000, "TZ": "${localEnv:TZ:Etc/UTC}", "DATA": "${containerWorkspaceFolder}/data"},
	"remoteEnv": {"PATH": "${containerEnv:PATH}:/opt", "WAS": "${containerEnv:PATH:none}", "GONE": null},
	"containerUser": "root", "remoteUser": "node",
	"workspaceFolder": "/workspaces/${localWorkspaceFolderBasename}/web",
	"postCreateCommand": "echo ${HOME} ${containerWorkspaceFolderBasename}",
	"updateContentCommand": {"only": "npm ci"},
	"onCreateCommand": ["echo", "a b"],
	"postStartCommand": "npm start",
	"forwardPorts": [3000, "localhost:5173", "3000",],
} // the end`, "\n", "\r\n")
	given := core.BuildSpec{Devcontainer: place, Context: digest, Steps: []core.Step{{Run: "mine"}}, Ports: []int{2000}, StartCmd: "own"}
	got, err := devcontainer.Expand(given, "team/site", project(text))
	want := core.BuildSpec{From: "node:22", Context: digest, Ports: []int{2000, 3000, 5173}, StartCmd: "own", Steps: []core.Step{
		env("DATA", "/workspaces/site/web/data"), env("PORT", "3000"), env("TZ", "Etc/UTC"),
		env("GONE", ""), env("WAS", "${PATH:-none}"), env("PATH", "${PATH:-}:/opt"),
		{User: &core.StepUser{Name: "node"}}, {Workdir: "/workspaces/site"},
		{Copy: &core.StepCopy{From: ".", To: "/workspaces/site/"}}, {Workdir: "/workspaces/site/web"},
		{Run: "echo 'a b'"}, {Run: "npm ci"}, {Run: "echo ${HOME} web"}, {Run: "mine"},
	}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %s, %v\nwant %s", asJSON(got), err, asJSON(want))
	}
}

func TestADockerfileIsFoundFromTheFile(t *testing.T) {
	for text, want := range map[string]core.Dockerfile{
		`{"image": "x", "build": {"dockerfile": "Dockerfile"}}`: {Text: "FROM a\n", Name: ".devcontainer/Dockerfile", Dir: ".devcontainer"},
		`{"dockerFile": "..\\Dockerfile", "context": ".."}`:     {Text: "FROM b\n", Name: "Dockerfile", Dir: "."},
		`{"build": {"dockerfile": "Dockerfile", "context": "${localWorkspaceFolder}/web", "target": "dev", "args": {"V": 3.10}}}`: {
			Text: "FROM a\n", Name: ".devcontainer/Dockerfile", Dir: "web", Target: "dev", Args: map[string]string{"V": "3.10"},
		},
	} {
		c, err := read(text)
		if err != nil || c.Image.From != "" || !reflect.DeepEqual(c.Image.Dockerfile, &want) {
			t.Errorf("%s gives %s, %v", text, asJSON(c.Image), err)
		}
	}
}

func TestTheFilesGoWhereAnEditorWouldMountThem(t *testing.T) {
	const mount = `"workspaceMount": "source=${localWorkspaceFolder},target=/src,type=bind"`
	for text, want := range map[string][2]string{
		``:                                       {"/workspaces/site", "/workspaces/site"},
		`"workspaceFolder": "/app/"`:             {"/app", "/app"},
		mount:                                    {"/src", "/src"},
		mount + `, "workspaceFolder": "/src/ui"`: {"/src", "/src/ui"},
	} {
		if c, err := read(`{"image": "a", ` + text + `}`); err != nil || [2]string{c.Root, c.Folder} != want {
			t.Errorf("%s gives %s and %s, %v", text, c.Root, c.Folder, err)
		}
	}
}

func TestWhatCannotBeFollowedIsNamed(t *testing.T) {
	for text, cause := range map[string]string{
		"{\n\"image\": \"a\"\n\"name\": 1}":         place + ", line 3, column 1",
		`[]`:                                        "one object",
		`{}`:                                        "image or build.dockerfile must say",
		`{"image": 3}`:                              "image must be a string",
		`{"dockerComposeFile": "c.yml"}`:            "emberbox/docker",
		`{"build": {"dockerfile": "Gone"}}`:         ".devcontainer/Gone, which the project does not have",
		`{"build": {"dockerfile": "../../x"}}`:      "stays inside the project",
		`{"build": {"dockerFile": "Dockerfile"}}`:   "must be written build.dockerfile",
		`{"dockerFile": "a", "context": "/etc"}`:    "stays inside the project",
		strings.Repeat("[", 5000):                   "opening brackets",
		strings.Repeat(" ", 300<<10):                "256 KiB",
		"\n\n" + `"features": {"x": {}}`:            "line 3: features is not supported: install",
		`"mounts": ["a"], "runArgs": ["--gpus"]`:    `{"skip": ["mounts", "runArgs"]}`,
		`"initializeCommand": "ls"`:                 "your own machine",
		`"postCreateComand": "ls"`:                  "check its spelling",
		`"remoteEnv": {"K": "${localEnv:K}"}`:       "remoteEnv.K uses ${localEnv:K}",
		`"onCreateCommand": "${containerEnv:A}"`:    "write $A",
		`"onCreateCommand": {"a": {}}`:              "onCreateCommand.a must be a command",
		`"forwardPorts": ["db:5432"]`:               `"db:5432"`,
		`"forwardPorts": [80]`:                      "has 80",
		`"remoteUser": "1000"`:                      "not a number",
		`"workspaceFolder": "app"`:                  "absolute",
		`"workspaceMount": "source=/etc,target=/a"`: "only the project",

		`"overrideCommand": false, "postStartCommand": "a"`: "one start command",
	} {
		if strings.HasPrefix(strings.TrimSpace(text), `"`) {
			text = `{"image": "a", ` + text + `}`
		}
		if _, err := read(text); core.CodeOf(err) != core.BadRequest || !strings.Contains(err.Error(), cause) {
			t.Errorf("%.80s gives %v, want %q", text, err, cause)
		}
	}
}

func TestAFileMaySayWhatToDoWithout(t *testing.T) {
	c, err := read(`{"image": "a", "features": {"x": {}}, "remoteEnv": {"a.b": "${localEnv:K}", "B": "b"}, "overrideCommand": false,
		"customizations": {"emberbox": {"skip": ["features", "remoteEnv.a.b", "mounts.none"]}}}`)
	want := core.BuildSpec{From: "a", UseEntrypoint: true, Steps: []core.Step{env("B", "b"), {Workdir: "/workspaces/site"}}}
	if err != nil || !reflect.DeepEqual(c.Image, want) {
		t.Errorf("got %s, %v", asJSON(c.Image), err)
	}
}

func runScript(script, dir string) (string, int) {
	shell := exec.Command("/bin/sh", "-c", script)
	shell.Dir = dir
	output, _ := shell.Output()
	return string(output), shell.ProcessState.ExitCode()
}

func TestNamedCommandsRunSideBySideAndFailTogether(t *testing.T) {
	// Neither end of a pipe opens without the other.
	c, err := read(`{"image": "a", "onCreateCommand": "mkfifo pipe",
		"postCreateCommand": {"a": "timeout 60 sh -c 'echo met > pipe'; exit 7", "b": ["timeout", "60", "cat", "pipe"]},
		"postStartCommand": "exit 9 # so that it is started again"}`)
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	runScript(c.Create[0].Script, dir)
	if output, code := runScript(c.Create[1].Script, dir); output != "met\n" || code != 7 {
		t.Errorf("got %q and the code %d", output, code)
	}
	if _, code := runScript(c.Start, dir); code != 9 {
		t.Errorf("the start command gave the code %d", code)
	}
}

func TestAListOfWordsMeetsNoShell(t *testing.T) {
	dir := t.TempDir()
	property.Check(t, func(t *rapid.T) {
		word := rapid.StringMatching(`[a#~'"$*;=\\ \n()é-]{0,6}`).Draw(t, "word")
		c, err := read(`{"image": "a", "onCreateCommand": {"a": "true", "b": ` + asJSON([]string{"printf", "<%s>", word}) + `}}`)
		if err != nil {
			t.Fatal(err)
		}
		if output, code := runScript(c.Create[0].Script, dir); output != "<"+word+">" || code != 0 {
			t.Fatalf("%s printed %q", c.Create[0].Script, output)
		}
	})
}

func TestAnyFileGivesACleanSpecOrABadRequest(t *testing.T) {
	key := rapid.SampledFrom([]string{
		"image", "build", "dockerfile", "dockerFile", "context", "args", "remoteEnv", "remoteUser", "workspaceFolder", "workspaceMount",
		"postStartCommand", "forwardPorts", "overrideCommand", "customizations", "emberbox", "skip", "a.b", "",
	})
	leaf := rapid.SampledFrom([]any{nil, true, 3000, "", "a", "..", "../..", "/a", "Dockerfile", "${", "${env:}", "\x00", "build"})
	var value func(t *rapid.T, depth int) any
	value = func(t *rapid.T, depth int) any {
		inner := rapid.Custom(func(t *rapid.T) any { return value(t, depth-1) })
		switch rapid.IntRange(0, min(depth, 2)).Draw(t, "kind") {
		case 1:
			return rapid.MapOfN(key, inner, 0, 3).Draw(t, "object")
		case 2:
			return rapid.SliceOfN(inner, 0, 2).Draw(t, "list")
		}
		return leaf.Draw(t, "leaf")
	}
	property.Check(t, func(t *rapid.T) {
		file := map[string]any{"image": "a"}
		for range rapid.IntRange(0, 3).Draw(t, "count") {
			file[key.Draw(t, "key")] = value(t, 2)
		}
		spec, err := devcontainer.Expand(core.BuildSpec{Devcontainer: place, Context: digest}, "", func(name string) ([]byte, error) {
			if !fs.ValidPath(name) {
				return nil, errors.New("it read outside the project")
			}
			if name != place {
				return []byte("FROM a"), nil
			}
			return []byte(asJSON(file)), nil
		})
		if err != nil && core.CodeOf(err) != core.BadRequest || err == nil && (spec.Clean() != nil || !spec.Copies()) {
			t.Fatalf("%s gives %s, %v", asJSON(file), asJSON(spec), err)
		}
	})
}
