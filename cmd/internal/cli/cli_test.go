package cli_test

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"emberbox/cmd/internal/cli"
	"emberbox/cmd/internal/cli/command"
)

func TestRunUsesOnlyItsOwnConsole(t *testing.T) {
	t.Setenv("EMBERBOX_API_KEY", "the process's key")
	t.Setenv("OF_THE_PROCESS", "value")
	for _, row := range []struct {
		args           string
		env            map[string]string
		stdin          string
		code           int
		stdout, stderr string
	}{
		{args: "", stdout: "Sandboxes:"},
		{args: "version --json", stdout: `"version": "1.2.3"`},
		{args: "ls", code: 1, stderr: "no API key"},
		{args: "exec demo true", code: 125, stderr: "no API key"},
		{args: "ls", env: map[string]string{"EMBERBOX_URL": "nowhere"}, code: 1, stderr: `EMBERBOX_URL is "nowhere"`},
		{args: "create -e OF_THE_PROCESS", code: 1, stderr: "OF_THE_PROCESS is not set in your environment"},
		{args: "create -e OWN", env: map[string]string{"OWN": "\xff"}, code: 1, stderr: "is not UTF-8"},
		{
			args: "template build py -f -", env: map[string]string{"EMBERBOX_API_KEY": "key"}, stdin: "form: a",
			code: 1, stderr: `stdin: unknown field "form"`,
		},
	} {
		var stdout, stderr strings.Builder
		console := command.Console{Env: row.env, Stdin: strings.NewReader(row.stdin), Stdout: &stdout, Stderr: &stderr}
		code := cli.Run(t.Context(), "1.2.3", strings.Fields(row.args), console)
		if code != row.code || !shows(stdout.String(), row.stdout) || !shows(stderr.String(), row.stderr) {
			t.Errorf("emberbox %s gave %d, with stdout %q and stderr %q", row.args, code, &stdout, &stderr)
		}
	}
}

// Listing a build's packages is cheap. Only make dist compiles them.
func TestALaptopsBuildHasNoneOfTheServer(t *testing.T) {
	unwanted := regexp.MustCompile(`(?m)^(emberbox/(db|vm|services|web|cmd/internal/cli/hostcmd)\b|.*/renameio).*`)
	for _, target := range [][2]string{{"darwin", "arm64"}, {"windows", "amd64"}, {"linux", "arm64"}} {
		list := exec.Command("go", "list", "-deps", "emberbox/cmd/emberbox")
		list.Env = append(os.Environ(), "GOOS="+target[0], "GOARCH="+target[1], "CGO_ENABLED=0")
		packages, err := list.CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %v: %s", target, err, packages)
		}
		if found := unwanted.FindAll(packages, 5); found != nil {
			t.Errorf("the build for %v has %s", target, found)
		}
	}
}

// shows reports whether output has the wanted text, or is empty if none is wanted.
func shows(output, want string) bool {
	return strings.Contains(output, want) && (output == "") == (want == "")
}
