package cli

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/joho/godotenv"
	"github.com/spf13/cobra"

	"emberbox/core"
	"emberbox/secrets"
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
			file := os.Stdin
			if in.args[0] != "-" {
				var err error
				if file, err = os.Open(in.args[0]); err != nil {
					return err
				}
				defer file.Close()
			}
			specs, err := readDotenv(file)
			if err != nil {
				return fmt.Errorf("%s: %w", in.args[0], err)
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

func readDotenv(file io.Reader) ([]core.SecretSpec, error) {
	text, err := readText(file)
	if err != nil {
		return nil, err
	}
	variables, err := godotenv.UnmarshalBytes(text)
	// The parser's own error quotes the rest of the file, keys and all.
	if _, nameless := variables[""]; err != nil || nameless {
		return nil, fmt.Errorf("line %d is not NAME=VALUE, or leaves a quote open; nothing was imported", firstBadLine(string(text)))
	}
	// Some programs expand $ in these files and some do not, so the file is read both ways.
	const dollar = "\uE000"
	literal, _ := godotenv.Unmarshal(strings.ReplaceAll(string(text), "$", dollar))
	credentials := map[string]core.InlineCredential{}
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		switch value := strings.TrimSpace(variables[name]); {
		case secrets.CheckVariable(name) != nil || strings.Trim(value, "=") == "" && name != strings.ToUpper(name):
			note("Left out a line that is not a variable.") // it may be part of a key
		case variables[name] != strings.ReplaceAll(literal[name], dollar, "$"):
			note("Left out %s: its $ may or may not name another variable. Put the value in single quotes.", name)
		case value == "" || value[0] == '#':
			note("Left out %s: it is empty.", name)
		default:
			credentials[name] = credentialOf(value)
		}
	}
	specs, err := secrets.Gather(credentials)
	if err != nil {
		note("Left out: %v.", err)
	}
	return specs, nil
}

// firstBadLine returns the number of the line after the longest start of a file that parses.
func firstBadLine(text string) (bad int) {
	lines := strings.Split(text, "\n")
	for n := range min(len(lines), 2000) {
		if _, err := godotenv.Unmarshal(strings.Join(lines[:n], "\n") + "\n"); err == nil {
			bad = n + 1
		}
	}
	return bad
}

func credentialOf(value string) (c core.InlineCredential) {
	c.Value = value
	return c
}
