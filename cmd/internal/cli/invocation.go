package cli

import (
	"context"
	"errors"
	"net/http"
	"regexp"

	"github.com/spf13/cobra"

	"emberbox/cmd/internal/client"
	"emberbox/server/api"
)

// invocation is one run of a command that calls the API.
type invocation struct {
	client.Client
	output
	ctx  context.Context
	args []string
}

func withClient(run func(invocation) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		config, err := client.FindConfig()
		if err != nil {
			return err
		}
		ctx, stop := interruptible()
		defer stop()
		return run(invocation{Client: client.Client{Config: config}, output: outputOf(cmd), ctx: ctx, args: args})
	}
}

// withSandbox is withClient for a command whose first argument names a sandbox.
func withSandbox(run func(in invocation, sb api.Sandbox, path string) error) func(*cobra.Command, []string) error {
	return withClient(func(in invocation) error {
		sb, err := in.FindSandbox(in.ctx, in.args[0])
		if err != nil {
			return err
		}
		return run(in, sb, "/sandboxes/"+sb.ID)
	})
}

var shellWord = regexp.MustCompile(`^\w[\w.-]*$`)

// refOf names a sandbox in a command that is to be pasted. Names need not be unique.
func refOf(in invocation, sb api.Sandbox) string {
	if shellWord.MatchString(sb.Name) {
		if found, err := in.FindSandbox(in.ctx, sb.Name); err == nil && found.ID == sb.ID {
			return sb.Name
		}
	}
	return sb.ID[:client.ShortID]
}

// callAndList prints the list that a GET returns.
func callAndList[T any](in invocation, path string, rows func(...T) [][]string) error {
	var list []T
	if err := in.Call(in.ctx, http.MethodGet, path, nil, &list); err != nil {
		return err
	}
	return in.show(list, rows(list...))
}

// callAndShowOne prints what a call returns, as a list of one would show it.
func callAndShowOne[T any](in invocation, method, path string, body any, rows func(...T) [][]string) error {
	var result T
	if err := in.Call(in.ctx, method, path, body, &result); err != nil {
		return err
	}
	return in.show(result, rows(result))
}

// forEachArg acts on every argument, and goes on past failures. It prints the results, or for a person, their lines.
func forEachArg[T any](in invocation, act func(ref string) (result T, line string, err error)) (failures error) {
	results := []T{}
	var rows [][]string
	for _, ref := range in.args {
		result, line, err := act(ref)
		if failures = errors.Join(failures, err); err == nil {
			results, rows = append(results, result), append(rows, []string{line})
		}
	}
	return errors.Join(failures, in.show(results, rows))
}
