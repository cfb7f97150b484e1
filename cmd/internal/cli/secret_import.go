package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"emberbox/secrets/dotenv"
	"emberbox/server/api"
)

func importSecretsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "import FILE",
		Short: "Add or update the well-known keys of a .env file",
		Long: `Add the keys of a .env file, or of stdin for -, as secrets named after their variables. A secret that
exists gets the new value. Variables that are empty, or whose provider is not known, are named and left out.`,
		Example: "  emberbox secret import .env",
		Args:    argCount(1, 1),
		RunE: withClient(func(in invocation) (failures error) {
			file, err := openInput(in.args[0])
			if err != nil {
				return err
			}
			defer file.Close()
			specs, notes, err := dotenv.Read(file)
			if err != nil {
				return inFile(in.args[0], err)
			}
			for _, line := range notes {
				note("%s", line)
			}
			imported := []api.Secret{}
			for _, spec := range specs {
				secret, err := putSecret(in, spec)
				if errors.Is(err, errUnknownProvider) {
					note("Left out %s: its provider is not known. If it is a key, run: emberbox secret set %[1]s --host HOST", spec.Name)
				} else if failures = errors.Join(failures, err); err == nil {
					imported = append(imported, secret)
				}
			}
			if len(imported) == 0 && failures == nil {
				return fmt.Errorf("%s has no well-known key", in.args[0])
			}
			return errors.Join(failures, in.show(imported, secretRows(imported...)))
		}),
	}
}
