package webhookcmd

import (
	"bufio"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"emberbox/cmd/internal/cli/command"
	"emberbox/core"
	"emberbox/server/api"
)

func webhookPath(ref string) string { return "/webhooks/" + url.PathEscape(strings.TrimSpace(ref)) }

func addCommand() *cobra.Command {
	var spec core.WebhookSpec
	cmd := &cobra.Command{
		Use:   "add NAME [URL]",
		Short: "Add a webhook, and print its signing secret once",
		Long: `Add a webhook, and print its signing secret once. A Slack webhook needs no secret.

Without --event, the webhook is called when a run, a try or a build ends, and when a sandbox
crashes or stops answering.

To keep the URL out of your shell history, leave it out, and give it on stdin or at the prompt.`,
		Example: `  emberbox webhook add alerts
  emberbox webhook add ci https://ci.example.com/emberbox --event sandbox.run_ended,network.refused`,
		Args:              command.ArgCount(1, 2),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: command.WithClient(func(in command.Invocation) (err error) {
			spec.Name = in.Args[0]
			if spec.URL, err = readURL(in); err != nil {
				return err
			}
			var hook api.Webhook
			if err := in.Call(in.Ctx, http.MethodPost, "/webhooks", spec, &hook); err != nil {
				return err
			}
			return showAdded(in, hook)
		}),
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&spec.Events, "event", nil,
		"a `type` of event to send, or 'all' for every type but access.*; may be repeated; see emberbox webhook types")
	flags.StringVar((*string)(&spec.Format), "format", "", "standard or slack (default: slack for a Slack URL)")
	return cmd
}

func readURL(in command.Invocation) (string, error) {
	if len(in.Args) > 1 && in.Args[1] != "-" {
		return in.Args[1], nil
	}
	if !command.IsTerminal(in.Stdin) {
		text, err := in.ReadInput(in.Ctx, "-")
		return string(text), err
	}
	fmt.Fprint(in.Stderr, "URL: ")
	return command.UnlessInterrupted(in.Ctx, func() (string, error) { return bufio.NewReader(in.Stdin).ReadString('\n') })
}

func showAdded(in command.Invocation, hook api.Webhook) error {
	ref := hook.ID
	if core.IsShellWord(hook.Name) {
		ref = hook.Name
	}
	in.Note("Added %s, for %s.\nTo try it: emberbox webhook test %s", hook.Name, strings.Join(hook.Events, ", "), ref)
	if hook.Format == core.SlackFormat {
		return in.Show(hook, nil)
	}
	in.Note("Copy its signing secret now: it is not shown again.")
	return in.Show(hook, [][]string{{hook.Secret}})
}

func listCommand() *cobra.Command {
	return &cobra.Command{
		Use: "ls", Aliases: []string{"list"}, Short: "List the team's webhooks", Args: command.ArgCount(0, 0),
		RunE: command.WithClient(func(in command.Invocation) error { return command.CallAndList(in, "/webhooks", webhookRows) }),
	}
}

func webhookRows(hooks ...api.Webhook) [][]string {
	rows := [][]string{{"NAME", "SENT TO", "FORMAT", "LATEST DELIVERY", "EVENTS"}}
	for _, hook := range hooks {
		latest := "-"
		if hook.Disabled {
			latest = "turned off by a 410"
		} else if hook.Latest != nil {
			latest = string(hook.Latest.Status) + ", " + command.Since(hook.Latest.Event.CreatedAt, "")
		}
		rows = append(rows, []string{hook.Name, hook.Origin, string(hook.Format), latest, strings.Join(hook.Events, ",")})
	}
	return rows
}

func removeCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "rm WEBHOOK...",
		Short:   "Remove webhooks, with their deliveries",
		Example: "  emberbox webhook rm alerts",
		Args:    command.ArgCount(1, -1),
		RunE: command.WithClient(func(in command.Invocation) error {
			return command.ForEachArg(in, func(ref string) (hook api.Webhook, line string, err error) {
				if err := in.Call(in.Ctx, http.MethodGet, webhookPath(ref), nil, &hook); err != nil {
					return hook, "", err
				}
				return hook, "removed " + hook.Name, in.Call(in.Ctx, http.MethodDelete, webhookPath(hook.ID), nil, nil)
			})
		}),
	}
}

func typesCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "types",
		Short: "List the event types that a webhook can receive",
		Args:  command.ArgCount(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			var types []string
			for _, action := range core.Actions {
				types = append(types, action.Type())
			}
			slices.Sort(types)
			return command.OutputOf(cmd).Show(types, slices.Collect(slices.Chunk(types, 1)))
		},
	}
}
