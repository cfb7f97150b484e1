package cli

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"emberbox/server/api"
)

func bindCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "bind SANDBOX [VARIABLE=]SECRET",
		Short:             "Give a sandbox's later commands a secret's stand-in",
		Example:           "  emberbox secret bind demo GITHUB_TOKEN=ci",
		Args:              argCount(2, 2),
		ValidArgsFunction: completeSandboxes(1),
		RunE: withSandbox(func(in invocation, _ api.Sandbox, path string) error {
			return callAndShowOne(in, http.MethodPost, path+"/secrets", parseBind(in.args[1]), bindingRows)
		}),
	}
}

func parseBind(text string) api.Bind {
	variable, name, named := strings.Cut(text, "=")
	if variable = strings.TrimSpace(variable); !named {
		name = variable
	}
	return api.Bind{EnvKey: variable, SecretName: name}
}

func bindingRows(bindings ...api.Binding) (rows [][]string) {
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
		Short:             "Take a secret from a sandbox, and from its running processes",
		Args:              argCount(2, 2),
		ValidArgsFunction: completeSandboxes(1),
		RunE: withSandbox(func(in invocation, _ api.Sandbox, path string) error {
			in.args = in.args[1:]
			return forEachArg(in, func(variable string) (string, string, error) {
				return variable, "unbound " + variable, in.Call(in.ctx, http.MethodDelete, path+"/secrets/"+url.PathEscape(variable), nil, nil)
			})
		}),
	}
}
