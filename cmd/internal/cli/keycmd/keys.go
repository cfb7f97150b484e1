package keycmd

import (
	"cmp"
	"fmt"
	"net/http"
	"reflect"
	"strings"

	"github.com/spf13/cobra"

	"emberbox/cmd/internal/cli/command"
	"emberbox/cmd/internal/client"
	"emberbox/core"
	"emberbox/internal/duration"
	"emberbox/server/api"
)

func keyCommand() *cobra.Command {
	list := &cobra.Command{
		Use: "ls", Short: "List the team's API keys", Args: command.ArgCount(0, 0),
		RunE: command.WithClient(func(in command.Invocation) error {
			return command.CallAndList(in, client.KeysPath, keyRows)
		}),
	}
	parent := &cobra.Command{Use: "key", Short: "Make, rotate and revoke API keys"}
	return command.WithSubcommands(parent, createKeyCommand(), list, rotateAPIKeyCommand(), revokeKeyCommand(), e2bKeyCommand())
}

func createKeyCommand() *cobra.Command {
	var spec core.KeySpec
	var ceiling core.Ceiling
	var expires core.Setting[int]
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Make an API key, and print it once",
		Long: `Make an API key, and print it once. The new key expires no later than the key that you make it
with, and is revoked when that key is.

A restricted key sees only the sandboxes that it creates or that are shared with it. Its ceiling
is the most that it can give a sandbox. Set the ceiling with --template, --allow, --secret,
--model-secrets and --images; each of these implies --restricted. With none of them, the key's
sandboxes get a system template, no network and no secrets.`,
		Example: `  emberbox key create ci --expires 30d
  emberbox key create agent --template api --allow api.anthropic.com --model-secrets`,
		Args: command.ArgCount(1, 1),
		RunE: command.WithClient(func(in command.Invocation) error {
			spec.Name = in.Args[0]
			spec.ExpiresIn = expires.Value
			if !reflect.ValueOf(ceiling).IsZero() {
				spec.Ceiling = &ceiling
			}
			var key api.Key
			if err := in.Call(in.Ctx, http.MethodPost, client.KeysPath, spec, &key); err != nil {
				return err
			}
			return showKeyText(in, key)
		}),
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar((*string)(&spec.Role), "role", string(core.Member), "viewer, member, admin or owner")
	flags.Func("expires", "expire the key after this `time`, such as 12h or 30d", command.SetOrOff(&expires, duration.Seconds))
	flags.BoolVar(&spec.Restricted, "restricted", false, "make a restricted key, such as for an agent")
	flags.StringArrayVar(&ceiling.Templates, "template", nil,
		"let the key use the team's template with this `name`, or '*' for all; may be repeated")
	flags.StringArrayVar(&ceiling.AllowOut, "allow", nil,
		"let its sandboxes have this network `rule`, or 'all' for the whole internet; may be repeated")
	flags.StringArrayVar(&ceiling.Secrets, "secret", nil, "let it give sandboxes the secret with this `name`; may be repeated")
	flags.BoolVar(&ceiling.ModelSecrets, "model-secrets", false, "let it give sandboxes the team's default model API keys")
	flags.BoolVar(&ceiling.Images, "images", false, "let it start from any image, and build templates; needs --allow all")
	return cmd
}

func showKeyText(in command.Invocation, key api.Key) error {
	in.Note("Copy the key now: it is not shown again. Expires: %s.", command.Since(key.ExpiresAt, "never"))
	return in.Show(key, [][]string{{key.Key}})
}

func rotateAPIKeyCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "rotate KEY",
		Short: "Give an API key a new value, and print it once",
		Long: `Give an API key a new value, and print it once. KEY is a name or an id.

The old value stops working, and so do the key's access tokens and preview links. The key keeps
its id, its sandboxes and the keys that were made with it. If you rotate the key that the CLI
has saved, the CLI saves the new value.`,
		Example: "  emberbox key rotate ci",
		Args:    command.ArgCount(1, 1),
		RunE: command.WithClient(func(in command.Invocation) error {
			old, err := in.FindKey(in.Ctx, in.Args[0])
			if err != nil {
				return err
			}
			var key api.Key
			if err := in.Call(in.Ctx, http.MethodPost, client.KeysPath+"/"+old.ID+"/rotate", nil, &key); err != nil {
				return err
			}
			// The text is printed first, because nothing gives it again.
			if err := showKeyText(in, key); err != nil {
				return err
			}
			if key.Self {
				return in.Lookup().ReplaceSavedKey(in.APIKey, key.Key)
			}
			return nil
		}),
	}
}

func revokeKeyCommand() *cobra.Command {
	var agreed bool
	cmd := &cobra.Command{
		Use:     "rm KEY",
		Short:   "Revoke an API key, with the keys and invitations that were made with it",
		Example: "  emberbox key rm ci",
		Args:    command.ArgCount(1, 1),
		RunE: command.WithClient(func(in command.Invocation) error {
			found, err := in.FindKey(in.Ctx, in.Args[0])
			if err != nil {
				return err
			}
			path := client.KeysPath + "/" + found.ID
			var key api.KeyWithDependents
			if err := in.Call(in.Ctx, http.MethodGet, path, nil, &key); err != nil {
				return err
			}
			if lines := dependentLines(key.Dependents); len(lines) > 0 {
				in.Note("These were made with %s, and end with it:\n\n  %s\n", key.Name, strings.Join(lines, "\n  "))
				if !agreed {
					if err := in.Confirm("deleted"); err != nil {
						return err
					}
				}
			}
			if err := in.Call(in.Ctx, http.MethodDelete, path, nil, nil); err != nil {
				return err
			}
			return in.Show(key, [][]string{{"revoked " + key.Name}})
		}),
	}
	cmd.Flags().BoolVar(&agreed, "yes", false, "do not ask before also revoking other keys or invitations")
	return cmd
}

func dependentLines(dependents api.Dependents) (lines []string) {
	for _, key := range dependents.Keys {
		lines = append(lines, fmt.Sprintf("the %s key %q", key.Role, key.Name))
	}
	for _, invitation := range dependents.Invitations {
		lines = append(lines, fmt.Sprintf("an invitation for %s, as %s", cmp.Or(invitation.Email, "anybody"), invitation.Role))
	}
	return lines
}

func keyRows(keys ...api.Key) [][]string {
	names := map[string]string{"": "-"}
	for _, key := range keys {
		names[key.ID] = key.Name
	}
	rows := [][]string{{"NAME", "ID", "ROLE", "MADE WITH", "LAST USED", "EXPIRES"}}
	for _, key := range keys {
		role := string(key.Role)
		if key.Restricted {
			role += ", restricted"
		}
		parent := cmp.Or(names[key.ParentID], "another team's key")
		rows = append(rows, []string{
			key.Name, key.ID, role, parent, command.Since(key.LastUsedAt, "never"), command.Since(key.ExpiresAt, "never"),
		})
	}
	return rows
}
