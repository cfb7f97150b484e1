package cli

import (
	"context"
	"errors"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"emberbox/core"
	"emberbox/egress/rules"
	"emberbox/server/api"
)

const pollInterval = 250 * time.Millisecond

func createCommand() *cobra.Command {
	spec := core.SandboxSpec{Env: map[string]string{}, Metadata: map[string]string{}, Secrets: map[string]string{}, Credentials: map[string]core.InlineCredential{}}
	var allow, deny []string
	cmd := &cobra.Command{
		Use:   "create [NAME]",
		Short: "Create a sandbox",
		Long:  "Create a sandbox. It has 1 vCPU, 1 GiB of memory and a 4 GiB disk, and no timer, unless you say otherwise.\nThe first of each size boots once; the rest start from its snapshot.",
		Example: `  emberbox create demo
  emberbox create big --vcpu 2 --memory 4G --disk 20G -e NODE_ENV=test
  emberbox create agent --allow api.openai.com --allow github:acme/site --secret OPENAI_API_KEY --credential GITHUB_TOKEN
  emberbox create --key user:123`,
		Args:              argCount(0, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: withClient(func(in invocation) error {
			if len(in.args) > 0 {
				spec.Name = &in.args[0]
			}
			if allow != nil || deny != nil {
				network, err := networkOf(allow, deny)
				if spec.Network = &network; err != nil {
					return err
				}
			}
			if spec.FromSnapshot != "" {
				snapshot, err := in.FindSnapshot(in.ctx, spec.FromSnapshot)
				if err != nil {
					return err
				}
				spec.FromSnapshot = snapshot.ID
			}
			sb, err := create(in, spec)
			if err != nil {
				return err
			}
			return in.show(sb, sandboxRows(sb))
		}),
	}
	flags := cmd.Flags()
	sizeFlags(flags, &spec.SizeRequest)
	timerFlags(flags, &spec.TimersUpdate)
	flags.FuncP("env", "e", "`NAME=VALUE` for every command; a bare NAME takes yours", addVariable(spec.Env))
	flags.FuncP("metadata", "m", "`NAME=VALUE` to find the sandbox by", addPair(spec.Metadata))
	flags.StringArrayVar(&allow, "allow", nil, "reach only this `rule`'s host, address or URL, and those of the others")
	flags.StringArrayVar(&deny, "deny", nil, "keep it from this `address` or range, or from all")
	flags.Func("secret", "give it the stand-in of a `[VARIABLE=]SECRET` of the vault", func(text string) error {
		bind := parseBind(text)
		spec.Secrets[bind.EnvKey] = bind.SecretName
		return nil
	})
	flags.Func("credential", "give it a stand-in for the well-known key in this `VARIABLE` of yours", func(name string) error {
		name, value, given := strings.Cut(name, "=")
		if !given {
			value = os.Getenv(name)
		}
		spec.Credentials[name] = core.Inline(value)
		return nil
	})
	flags.Func("key", "return the sandbox that has this `key`, and create one only if none has", into(&spec.Key, parseText))
	flags.StringVar(&spec.FromSnapshot, "snapshot", "", "start from this `snapshot`")
	flags.StringVar(&spec.FromTemplate, "template", "", "start from this `template` (default "+core.BaseTemplate+")")
	return cmd
}

// networkOf refuses a denial that an allowed rule would undo. To deny all is to deny all else.
func networkOf(allow, deny []string) (core.Network, error) {
	network, err := rules.Allow(core.Network{}, allow)
	for _, rule := range deny {
		if strings.EqualFold(strings.TrimSpace(rule), "all") {
			network.DenyOut = append(network.DenyOut, "0.0.0.0/0")
		} else if err == nil {
			network, err = rules.Deny(network, []string{rule})
		}
	}
	return network, err
}

func create(in invocation, spec core.SandboxSpec) (sb api.Sandbox, err error) {
	err = in.Call(in.ctx, http.MethodPost, "/sandboxes", spec, &sb)
	path := "/sandboxes/" + sb.ID
	for shown := ""; err == nil && sb.Status == core.Starting; {
		if sb.Progress != shown {
			shown = sb.Progress
			note("%s: %s", sb.Name, shown)
		}
		time.Sleep(pollInterval)
		var latest api.Sandbox
		if err = in.Call(in.ctx, http.MethodGet, path, nil, &latest); err == nil {
			sb = latest
		}
	}
	if sb.Status == core.Failed {
		err = errors.New(sb.LastError)
	}
	// Giving up leaves nothing behind, unless the key may have others waiting for the same sandbox.
	if sb.Status == core.Failed || sb.Status == core.Starting && in.ctx.Err() != nil && spec.Key == nil {
		_ = in.Call(context.WithoutCancel(in.ctx), http.MethodDelete, path, nil, nil)
	}
	return sb, err
}
