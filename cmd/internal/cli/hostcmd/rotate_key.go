package hostcmd

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"emberbox/cmd/internal/cli/command"
	"emberbox/cmd/internal/daemon"
	"emberbox/core"
)

func rotateKeyCommand() *cobra.Command {
	var data daemon.Data
	var lost, agreed bool
	cmd := databaseCommand(&data, &cobra.Command{
		Use:   "rotate-key",
		Short: "Encrypt all secrets under a new master key",
		Long: `Make a new master key, and use it to re-encrypt all secrets, all private keys and the key to a
fleet's bucket.

Stop the server first. Sandboxes keep running, and their placeholder tokens (stand-ins) and
access tokens stay valid. Earlier backups still need the old key.`,
		Example: "  sudo emberbox rotate-key\n  sudo emberbox rotate-key --lost",
		RunE: func(cmd *cobra.Command, _ []string) error {
			return rotateKey(cmd.Context(), command.ConsoleOf(cmd), data, lost, agreed)
		},
	})
	cmd.Flags().BoolVar(&lost, "lost", false,
		"if the old key is lost: list the data that it protected, ask, and then discard that data")
	cmd.Flags().BoolVarP(&agreed, "yes", "y", false, "with --lost, do not ask for confirmation")
	return cmd
}

func rotateKey(ctx context.Context, out command.Console, data daemon.Data, lost, agreed bool) (err error) {
	inFleet := data.Database != ""
	var path string
	if lost {
		path, err = data.ReplaceLostKey(ctx, func(losses core.KeyLosses) error {
			out.Note("%s", describeLosses(losses, inFleet))
			if agreed {
				return nil
			}
			return out.Confirm("deleted")
		})
	} else {
		path, err = data.RotateKey(ctx)
	}
	if err != nil {
		return err
	}
	out.Note("%s holds a new master key. Back it up, apart from the database.", path)
	if inFleet {
		out.Note("Copy it to every other node before you start any.")
	}
	return nil
}

func describeLosses(losses core.KeyLosses, inFleet bool) string {
	var text strings.Builder
	text.WriteString("Without the old master key, these are lost for good:\n\n")
	text.WriteString("  every access token and preview link\n")
	text.WriteString("  the certificate authorities and their certificates; new ones are made\n")
	for _, group := range []struct {
		heading string
		all     []core.Belonging
	}{
		{"secrets, which are revoked", losses.Secrets},
		{"webhooks, which are removed", losses.Webhooks},
		{"sandboxes that only the bucket has, with their disks", losses.Sandboxes},
		{"snapshots that only the bucket has", losses.Snapshots},
		{"templates' disks that only the bucket has; each is built again at its next use", losses.Templates},
	} {
		if len(group.all) > 0 {
			fmt.Fprintf(&text, "  %s (%d):\n", group.heading, len(group.all))
		}
		listBelongings(&text, group.all)
	}
	for _, node := range slices.Sorted(maps.Keys(losses.Held)) {
		fmt.Fprintf(&text, "\nThese are lost too, unless node %s starts again with its data directory:\n\n", node)
		listBelongings(&text, losses.Held[node])
	}
	if inFleet {
		text.WriteString("\nEvery node had a copy of the key. If one still does, copy that here instead, and nothing is lost.\n")
	}
	return text.String()
}

func listBelongings(text *strings.Builder, all []core.Belonging) {
	for _, b := range all {
		fmt.Fprintf(text, "    %s %q, of the team %q\n", b.ID, b.Name, b.Team)
	}
}
