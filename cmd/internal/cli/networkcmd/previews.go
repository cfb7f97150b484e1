package networkcmd

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"emberbox/cmd/internal/cli/command"
	"emberbox/core"
	"emberbox/internal/duration"
	"emberbox/server/api"
)

const defaultLinkSeconds = 24 * 3600

func previewCommand() *cobra.Command {
	var public, wake, rotate, unpublish bool
	expires := core.Setting[int]{Value: new(defaultLinkSeconds)}
	cmd := &cobra.Command{
		Use:   "preview SANDBOX [PORT]",
		Short: "Publish a port over HTTPS, and print its link",
		Long: `Publish a port over HTTPS, and print its link. By default the port is private: only the link
opens it, and the link expires after 24 hours.

Without PORT, list the ports that are listening or published.`,
		Example: `  emberbox preview demo 3000
  emberbox preview demo 3000 --public --wake
  emberbox preview demo 3000 --rotate --expires 1h`,
		Args:              command.ArgCount(1, 2),
		ValidArgsFunction: command.CompleteSandboxes(1),
	}
	flags := cmd.Flags()
	cmd.RunE = command.WithSandbox(func(in command.Invocation, sb api.Sandbox, path string) error {
		if len(in.Args) == 1 && (public || wake || unpublish) {
			return errors.New("name the port too; usage: " + cmd.UseLine())
		}
		if len(in.Args) == 1 && rotate {
			return in.Call(in.Ctx, http.MethodPost, path+"/address/rotate", nil, nil)
		}
		if len(in.Args) == 1 {
			return listPorts(in, sb, path)
		}
		number, err := command.ParsePort(in.Args[1])
		if err != nil {
			return err
		}
		forLink := rotate || expires.Given
		if public && forLink || unpublish && (public || wake || forLink) {
			return errors.New("--rotate and --expires are for a private port, and --unpublish takes no other flag")
		}
		if unpublish {
			return in.Call(in.Ctx, http.MethodDelete, fmt.Sprint(path, "/preview-ports/", number), nil, nil)
		}
		// A mistake in the link's terms must not change the port.
		if err := core.CheckSeconds("expires_in_seconds", expires.Value, 1, core.MaxTokenSeconds); err != nil {
			return fmt.Errorf(`%w; "--expires off" makes a link that never expires`, err)
		}
		spec := core.PortSpec{Number: number}
		if flags.Changed("wake") {
			spec.Wake = &wake
		}
		if flags.Changed("public") {
			spec.Access = new(core.PrivateAccess)
			if public {
				spec.Access = new(core.PublicAccess)
			}
		}
		return publish(in, path, spec, rotate, expires)
	})
	flags.BoolVar(&public, "public", false, "let in anyone who has the address; --public=false makes it private again")
	flags.BoolVar(&wake, "wake", false, "resume the sandbox when someone visits")
	flags.Func("expires", "how long a private link lasts: a `time` of up to 7d, or off (default 1d)",
		command.SetOrOff(&expires, duration.Seconds))
	flags.BoolVar(&rotate, "rotate", false, "first revoke every link to the port; with no port, revoke the sandbox's E2B address")
	flags.BoolVar(&unpublish, "unpublish", false, "stop publishing the port")
	return cmd
}

func publish(in command.Invocation, path string, spec core.PortSpec, rotate bool, expires core.Setting[int]) error {
	var before api.Ports
	path += "/preview-ports"
	if err := in.Call(in.Ctx, http.MethodGet, path, nil, &before); err != nil {
		return err
	}
	// Asking for a port's link must not change who can open it.
	at := slices.IndexFunc(before.Ports, func(p api.Port) bool { return p.Port == spec.Number })
	switch {
	case at < 0 && rotate:
		return fmt.Errorf("port %d is not published, so it has no links to revoke", spec.Number)
	case at < 0:
		spec.Access = cmp.Or(spec.Access, new(core.PrivateAccess))
	case spec.Access == nil && before.Ports[at].Access == core.PublicAccess && (rotate || expires.Given):
		return fmt.Errorf("port %d is public, and has no links; add --public=false to make it private", spec.Number)
	}
	var token api.PreviewToken
	if err := in.Call(in.Ctx, http.MethodPost, path, spec, &token.Port); err != nil {
		return err
	}
	if token.Access == core.PublicAccess {
		in.Note("Port %d is public: anyone who has this address can open it.", spec.Number)
		return in.Show(token.Port, [][]string{{token.URL}})
	}
	path += fmt.Sprintf("/%d/token", spec.Number)
	if rotate {
		path += "/rotate"
	}
	if err := in.Call(in.Ctx, http.MethodPost, path, api.TokenRequest{ExpiresIn: expires.Value}, &token); err != nil {
		return err
	}
	until := "does not expire"
	if !token.ExpiresAt.IsZero() {
		until = "expires " + humanize.Time(token.ExpiresAt.Time)
	}
	in.Note("Port %d is private. This link opens it, and %s.", spec.Number, until)
	return in.Show(token, [][]string{{token.URL}})
}

func listPorts(in command.Invocation, sb api.Sandbox, path string) error {
	var published api.Ports
	listening := []core.Listener{}
	err := in.Call(in.Ctx, http.MethodGet, path+"/preview-ports", nil, &published)
	if err == nil && sb.Status == core.Active {
		err = in.Call(in.Ctx, http.MethodGet, path+"/ports", nil, &listening)
	}
	if err != nil {
		return err
	}
	if published.SecretAddress != "" {
		in.Note("All its ports are also open at its %s E2B address. Revoke that with --rotate.", published.SecretAddress)
	}
	byPort := map[int][]string{}
	for _, l := range listening {
		byPort[l.Port] = []string{strconv.Itoa(l.Port), cmp.Or(l.Program, "yes"), "-", "-"}
	}
	for _, p := range published.Ports {
		access := string(p.Access)
		if p.Wake {
			access += ", wakes"
		}
		program := "-"
		if row := byPort[p.Port]; row != nil {
			program = row[1]
		}
		byPort[p.Port] = []string{strconv.Itoa(p.Port), program, access, p.URL}
	}
	rows := [][]string{{"PORT", "LISTENING", "ACCESS", "URL"}}
	for _, number := range slices.Sorted(maps.Keys(byPort)) {
		rows = append(rows, byPort[number])
	}
	return in.Show(map[string]any{"listening": listening, "published": published.Ports}, rows)
}
