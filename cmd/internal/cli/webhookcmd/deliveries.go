package webhookcmd

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"strconv"

	"github.com/spf13/cobra"

	"emberbox/cmd/internal/cli/command"
	"emberbox/server/api"
)

func testCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "test WEBHOOK",
		Short:   "Send a test event, and fail unless the receiver accepts it",
		Example: "  emberbox webhook test alerts",
		Args:    command.ArgCount(1, 1),
		RunE:    command.WithClient(func(in command.Invocation) error { return attempt(in, "/test") }),
	}
}

func resendCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "resend WEBHOOK DELIVERY",
		Short: "Retry a delivery now, and fail unless the receiver accepts it",
		Long: `Retry a delivery now, and fail unless the receiver accepts it. DELIVERY is an id from emberbox
webhook deliveries, or the word latest. The request has the same webhook-id header as before.`,
		Example: "  emberbox webhook resend alerts latest",
		Args:    command.ArgCount(2, 2),
		RunE: command.WithClient(func(in command.Invocation) error {
			return attempt(in, "/deliveries/"+url.PathEscape(in.Args[1])+"/resend")
		}),
	}
}

// attempt posts to a path under the webhook that the first argument names, and shows the delivery that comes back.
func attempt(in command.Invocation, path string) error {
	var delivery api.Delivery
	if err := in.Call(in.Ctx, http.MethodPost, webhookPath(in.Args[0])+path, nil, &delivery); err != nil {
		return err
	}
	if delivery.Error != "" {
		return errors.Join(in.Show(delivery, nil), errors.New("it was not delivered: "+delivery.Error))
	}
	return in.Show(delivery, [][]string{{"delivered: the receiver answered " + strconv.Itoa(delivery.ResponseStatus)}})
}

func deliveriesCommand() *cobra.Command {
	var status string
	var offset int
	cmd := &cobra.Command{
		Use:     "deliveries WEBHOOK",
		Short:   "List a webhook's deliveries, newest first, 200 at a time",
		Example: "  emberbox webhook deliveries alerts --status failed",
		Args:    command.ArgCount(1, 1),
		RunE: command.WithClient(func(in command.Invocation) error {
			query := url.Values{"status": {status}, "offset": {strconv.Itoa(offset)}}
			return command.CallAndList(in, webhookPath(in.Args[0])+"/deliveries?"+query.Encode(), deliveryRows)
		}),
	}
	cmd.Flags().StringVar(&status, "status", "", "list only deliveries that are pending, delivered or failed")
	cmd.Flags().IntVar(&offset, "offset", 0, "skip this `number` of the newest deliveries")
	return cmd
}

func deliveryRows(deliveries ...api.Delivery) [][]string {
	rows := [][]string{{"ID", "HAPPENED", "EVENT", "SANDBOX", "STATUS", "ATTEMPTS", "NEXT", "LAST ERROR"}}
	for _, d := range deliveries {
		rows = append(rows, []string{
			d.ID, command.Since(d.Event.CreatedAt, ""), d.Type, *cmp.Or(d.Event.SandboxName, new("-")), string(d.Status),
			strconv.Itoa(d.Attempts), command.Since(d.NextAttemptAt, "-"), cmp.Or(d.Error, "-"),
		})
	}
	return rows
}
