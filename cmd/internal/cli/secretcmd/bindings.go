package secretcmd

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"emberbox/cmd/internal/cli/command"
	"emberbox/server/api"
)

func bindCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "bind SANDBOX [VARIABLE=]SECRET",
		Short:             "Give a sandbox's future commands a placeholder token (stand-in) for a secret",
		Example:           "  emberbox secret bind demo GITHUB_TOKEN=ci",
		Args:              command.ArgCount(2, 2),
		ValidArgsFunction: command.CompleteSandboxes(1),
		RunE: command.WithSandbox(func(in command.Invocation, _ api.Sandbox, path string) error {
			return command.CallAndShowOne(in, http.MethodPost, path+"/secrets", ParseBind(in.Args[1]), BindingRows)
		}),
	}
}

// ParseBind reads [VARIABLE=]SECRET. Without a variable, the secret's name serves as one, with _ for each -.
func ParseBind(text string) api.Bind {
	variable, name, named := strings.Cut(text, "=")
	variable = strings.TrimSpace(variable)
	if !named {
		name = variable
		variable = strings.ReplaceAll(name, "-", "_")
	}
	return api.Bind{EnvKey: variable, SecretName: name}
}

// BindingRows shows the secrets that a sandbox has.
func BindingRows(bindings ...api.Binding) (rows [][]string) {
	for _, b := range bindings {
		text := b.EnvKey + "=" + b.SecretName
		if b.Inline {
			text = b.EnvKey + ", its own (" + b.SecretID + ")"
		}
		if b.Revoked {
			text += ", revoked"
		}
		rows = append(rows, []string{"secret", text})
	}
	return rows
}

func unbindCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "unbind SANDBOX VARIABLE",
		Short:             "Remove a secret from a sandbox, including its running processes",
		Example:           "  emberbox secret unbind demo GITHUB_TOKEN",
		Args:              command.ArgCount(2, 2),
		ValidArgsFunction: command.CompleteSandboxes(1),
		RunE: command.WithSandbox(func(in command.Invocation, _ api.Sandbox, path string) error {
			in.Args = in.Args[1:]
			return command.ForEachArg(in, func(variable string) (string, string, error) {
				err := in.Call(in.Ctx, http.MethodDelete, path+"/secrets/"+url.PathEscape(variable), nil, nil)
				return variable, "unbound " + variable, err
			})
		}),
	}
}
