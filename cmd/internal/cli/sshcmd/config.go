package sshcmd

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"emberbox/cmd/internal/cli/command"
	"emberbox/cmd/internal/client"
	"emberbox/internal/draft"
	"emberbox/server/api"
)

func configCommand() *cobra.Command {
	var undo bool
	cmd := &cobra.Command{
		Use:   "ssh-config",
		Short: "Let ssh, scp, rsync and editors reach every sandbox as NAME.emberbox",
		Long: `Let ssh, scp, sftp, rsync and editors reach every sandbox as NAME.emberbox.

It writes ~/.ssh/` + settingsName + `, and includes that with one line at the top of
~/.ssh/config.

Editors do not see your shell's variables. So if you use EMBERBOX_URL and EMBERBOX_API_KEY, it
saves their values in a file that only you can read. Run it again after you change either
variable, or move the emberbox program.`,
		Example: `  emberbox ssh-config
  ssh demo.emberbox
  code --remote ssh-remote+demo.emberbox /workspace`,
		Args: command.ArgCount(0, 0),
		RunE: func(cmd *cobra.Command, args []string) error {
			if undo {
				return undoConfig(command.OutputOf(cmd))
			}
			return command.WithClient(writeConfig)(cmd, args)
		},
	}
	cmd.Flags().BoolVar(&undo, "undo", false, "remove the Include line and every file that ssh-config wrote")
	return cmd
}

// configured is what ssh-config reports.
type configured struct {
	Config   string `json:"config"`
	Included bool   `json:"included"`
	// SavedKey is the file that the API key was saved in, if it was.
	SavedKey string `json:"saved_key,omitempty"`
}

func writeConfig(in command.Invocation) error {
	dir, err := sshDir(in.Console)
	if err != nil {
		return err
	}
	// An editor would hide why a wrong key fails.
	if err := in.Call(in.Ctx, http.MethodGet, "/sandboxes?limit=1", nil, new([]api.Sandbox)); err != nil {
		return err
	}
	result := configured{Config: filepath.Join(dir, "config"), Included: true}
	if result.SavedKey, err = saveServer(in); err != nil {
		return err
	}
	var proxyFlags []string
	if result.SavedKey != "" {
		proxyFlags = []string{"--server", result.SavedKey}
	}
	options, err := prepareOptions(in.Console, proxyFlags...)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	// A name with a quote could end the one around it in the ProxyCommand, and older versions of OpenSSH do not refuse it.
	const hosts = "*" + api.SSHSuffix + ` "!*'*"`
	settings := fmt.Sprintf("# emberbox ssh-config writes this file anew each time.\nHost %s\n\t%s\n",
		hosts, strings.Join(options, "\n\t"))
	if err := draft.WriteFile(filepath.Join(dir, settingsName), []byte(settings), 0o600); err != nil {
		return err
	}
	if err := editFile(result.Config, withInclude); err != nil {
		return fmt.Errorf("%w; put this line at the top of %s yourself: %s", err, result.Config, includeLine)
	}
	if result.SavedKey != "" {
		in.Note("Saved the server's URL and your API key in %s, since editors do not see your variables.", result.SavedKey)
	}
	return in.Show(result, [][]string{{"Each sandbox at " + in.URL + " is now an SSH host: ssh NAME" + api.SSHSuffix}})
}

// saveServer saves the server and the key, and returns the file's name. It saves nothing if the CLI's own config has them,
// since that also follows the key when it is rotated.
func saveServer(in command.Invocation) (string, error) {
	files, err := filesOf(in.Console)
	if err != nil {
		return "", err
	}
	config := in.Config
	withoutVariables := client.Lookup{Getenv: func(string) string { return "" }, ConfigDir: in.ConfigDir}
	// Editors do not see XDG_CONFIG_HOME either.
	if saved, err := withoutVariables.Config(); err == nil && saved == config && in.Env["XDG_CONFIG_HOME"] == "" {
		return "", os.RemoveAll(files.server())
	}
	return files.server(), config.Write(files.server())
}

func undoConfig(out command.Output) error {
	dir, err := sshDir(out.Console)
	if err != nil {
		return err
	}
	files, err := filesOf(out.Console)
	if err != nil {
		return err
	}
	if err := os.RemoveAll(files.dir); err != nil {
		return err
	}
	if err := os.Remove(filepath.Join(dir, settingsName)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	result := configured{Config: filepath.Join(dir, "config")}
	if err := editFile(result.Config, withoutInclude); err != nil {
		return fmt.Errorf("%w; take this line out of %s yourself: %s", err, result.Config, includeLine)
	}
	return out.Show(result, [][]string{{"Sandboxes are no longer SSH hosts. emberbox ssh still works."}})
}

func sshDir(console command.Console) (string, error) {
	variable := "HOME"
	if runtime.GOOS == "windows" {
		variable = "USERPROFILE"
	}
	if console.Env[variable] == "" {
		return "", fmt.Errorf("there is no home directory in which to find .ssh; set %s", variable)
	}
	return filepath.Join(console.Env[variable], ".ssh"), nil
}
