package secretcmd

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"emberbox/cmd/internal/cli/command"
	"emberbox/core"
	"emberbox/secrets/dotenv"
	"emberbox/server/api"
)

// importedSecret is a secret, and whether an import added it or replaced its value.
type importedSecret struct {
	api.Secret
	Result string `json:"result"`
}

func importSecretsCommand() *cobra.Command {
	var replace bool
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Store the well-known API keys in a .env file as secrets",
		Long: `Store the API keys in a .env file as secrets, named after their variables. If FILE is -, read
from stdin. Variables that are empty, or whose provider is unknown, are listed and skipped.

An existing secret keeps its value unless you give --replace. Without that flag, the command
adds the other secrets, lists the secrets that it kept, and exits with an error.`,
		Example: "  emberbox secret import .env",
		Args:    command.ArgCount(1, 1),
		RunE: command.WithClient(func(in command.Invocation) error {
			file, err := in.OpenInput(in.Args[0])
			if err != nil {
				return err
			}
			defer file.Close()
			specs, notes, err := dotenv.Read(file)
			if err != nil {
				return command.InFile(in.Args[0], err)
			}
			for _, line := range notes {
				in.Note("%s", line)
			}
			imported, failures := importSecrets(in, specs, replace)
			if len(imported) == 0 && failures == nil {
				return fmt.Errorf("%s has no well-known key", in.Args[0])
			}
			showErr := in.Show(imported, importRows(imported))
			return errors.Join(failures, showErr)
		}),
	}
	cmd.Flags().BoolVar(&replace, "replace", false, "overwrite existing secrets with the file's values")
	return cmd
}

// importSecrets goes on after a failure. It returns the secrets that it added, and then those that it replaced.
func importSecrets(in command.Invocation, specs []core.SecretSpec, replace bool) (_ []importedSecret, failures error) {
	added, replaced := []importedSecret{}, []importedSecret{}
	var kept []string
	for _, spec := range specs {
		secret, existed, err := putSecret(in, spec, replace)
		switch {
		case errors.Is(err, errUnknownProvider):
			in.Note("Left out %s: its provider is not known. If it is a key, run: emberbox secret set %[1]s --host HOST",
				spec.Name)
		case err != nil:
			failures = errors.Join(failures, err)
		case !existed:
			added = append(added, importedSecret{secret, "added"})
		case replace:
			replaced = append(replaced, importedSecret{secret, "replaced"})
		default:
			kept = append(kept, spec.Name)
		}
	}
	if kept != nil {
		const cure = "to use the file's values in place of the vault's, add --replace"
		failures = errors.Join(failures, fmt.Errorf("not replaced: %s; %s", strings.Join(kept, ", "), cure))
	}
	return append(added, replaced...), failures
}

func importRows(imported []importedSecret) [][]string {
	rows := [][]string{append(secretRows()[0], "RESULT")}
	for _, each := range imported {
		rows = append(rows, append(secretRows(each.Secret)[1], each.Result))
	}
	return rows
}
