package secretcmd

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"emberbox/cmd/internal/cli/command"
	"emberbox/core"
	"emberbox/secrets"
	"emberbox/secrets/dotenv"
	"emberbox/server/api"
)

func secretCommand() *cobra.Command {
	parent := &cobra.Command{
		Use:     "secret",
		Aliases: []string{"secrets"},
		Short:   "Store API keys that sandboxes can use but cannot read",
		Long: `Store API keys that sandboxes can use but cannot read. The keys stay in the team's vault, on the
server. A sandbox gets only a placeholder token (a stand-in). When the sandbox sends that token
to one of the secret's hosts, the server swaps in the real key.`,
	}
	return command.WithSubcommands(parent,
		setSecretCommand(), defaultSecretCommand(), listSecretsCommand(), removeSecretCommand(), importSecretsCommand(),
		headerCommand(), auditSecretCommand(), bindCommand(), unbindCommand())
}

func secretPath(name string) string { return "/secrets/" + url.PathEscape(strings.TrimSpace(name)) }

func secretRows(list ...api.Secret) [][]string {
	rows := [][]string{{"NAME", "PROVIDER", "HOSTS", "UPDATED", "LAST USED"}}
	for _, s := range list {
		provider := cmp.Or(s.Provider, "-")
		hosts := strings.Join(s.Hosts, ",")
		if s.Endpoint != nil {
			provider = string(s.Endpoint.Type) + " endpoint"
			hosts = s.Endpoint.URL
		}
		if s.Default {
			provider += " (default)"
		}
		rows = append(rows, []string{
			s.Name, provider, hosts, humanize.Time(s.UpdatedAt.Time), command.Since(s.LastUsedAt, "never"),
		})
	}
	return rows
}

func setSecretCommand() *cobra.Command {
	var spec core.SecretSpec
	var endpoint core.Endpoint
	var header, basic string
	cmd := &cobra.Command{
		Use:   "set NAME",
		Short: "Add a secret, or give one a new value",
		Long: `Add a secret, or give an existing secret a new value. The value is read from stdin or a prompt,
so it stays out of your shell history.

For a well-known NAME, such as OPENAI_API_KEY, Emberbox knows which hosts may receive the key.
For any other NAME, give --provider or --host.

With --endpoint or --region, the secret is the key to a model endpoint, such as a gateway or
Amazon Bedrock. Agents then use that endpoint instead of their usual provider.`,
		Example: `  emberbox secret set OPENAI_API_KEY
  gh auth token | emberbox secret set ci --provider github
  emberbox secret set acme --host api.acme.com --header 'X-Api-Key'
  emberbox secret set litellm --endpoint https://llm.example.com --default
  emberbox secret set bedrock --region us-east-1 --access-key-id AKIA...`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 1 || len(args) == 1 && strings.Contains(args[0], "=") {
				return errors.New("give only the name here, and the value on stdin or at the prompt, " +
					"so that no shell history has it")
			}
			return command.ArgCount(1, 1)(cmd, args)
		},
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: command.WithClient(func(in command.Invocation) (err error) {
			switch {
			case header != "" && basic != "":
				return errors.New("give --header or --basic, not both")
			case header != "":
				spec.Auth = &core.Auth{AuthRule: secrets.InHeader(header)}
			case basic != "":
				spec.Auth = &core.Auth{AuthRule: core.AuthRule{Type: secrets.Basic, Username: basic}}
			}
			spec.Name = in.Args[0]
			if endpoint != (core.Endpoint{}) {
				spec.Endpoint = &endpoint
			}
			if !endpoint.NoKey {
				if spec.Value, err = readSecretValue(in, spec.Name); err != nil {
					return err
				}
			}
			secret, existed, err := putSecret(in, spec, true)
			if err != nil {
				return err
			}
			if existed && !endpoint.NoKey {
				in.Note("Replaced the value of %s. Running sandboxes use the new one from their next request.", secret.Name)
			}
			return in.Show(secret, secretRows(secret))
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&spec.Provider, "provider", "", "the `name` of its provider, such as openai, github or aws")
	flags.StringSliceVar(&spec.Hosts, "host", nil, "a `host` that may receive the key; it is sent as a bearer token by default")
	flags.StringVar(&header, "header", "", "send the key in this `header`, with an optional prefix: 'Authorization: Token'")
	flags.StringVar(&basic, "basic", "", "send the key by HTTP Basic auth, as the password of this `user`")
	endpointFlags(cmd, &endpoint)
	flags.StringVar(&spec.AccessKeyID, "access-key-id", "", "the AWS access key `id`, for aws or Bedrock")
	flags.BoolVar(&spec.AllowNewCredentials, "allow-new-credentials", false,
		"for aws, permit calls that return real credentials")
	flags.BoolVar(&spec.Default, "default", false,
		"make it the default for new sandboxes' agents; see emberbox secret default")
	return cmd
}

func endpointFlags(cmd *cobra.Command, endpoint *core.Endpoint) {
	flags := cmd.Flags()
	flags.StringVar(&endpoint.URL, "endpoint", "",
		"the `URL` of a model gateway, an Azure OpenAI resource or your own model server")
	flags.StringVar((*string)(&endpoint.Type), "endpoint-type", "",
		"the endpoint's `type`: anthropic, openai, gateway (both APIs), azure or bedrock (default: from the URL, or gateway)")
	flags.StringVar(&endpoint.Region, "region", "", "use Amazon Bedrock in this `region` as the endpoint")
	flags.StringVar(&endpoint.Model, "model", "", "the endpoint's `model`, for runs without their own --model")
	flags.BoolVar(&endpoint.NoKey, "no-key", false, "the endpoint needs no key, so do not ask for a value")
}

func defaultSecretCommand() *cobra.Command {
	var off bool
	cmd := &cobra.Command{
		Use:   "default NAME",
		Short: "Choose the key that new sandboxes' agents get",
		Long: `Make a secret the default for its provider. If you create a sandbox with an agent and name no
key, the agent gets the team's secret for its provider. If the team has several, it gets the
default.

A default model endpoint takes priority over all of these, for every agent that can use it.`,
		Example:           "  emberbox secret default work-anthropic",
		Args:              command.ArgCount(1, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: command.WithClient(func(in command.Invocation) error {
			update := core.SecretUpdate{Default: new(!off)}
			return command.CallAndShowOne(in, http.MethodPatch, secretPath(in.Args[0]), update, secretRows)
		}),
	}
	cmd.Flags().BoolVar(&off, "off", false, "stop using this secret as the default")
	return cmd
}

// readSecretValue reads stdin. At a terminal it prompts for the value, and does not echo it.
func readSecretValue(in command.Invocation, name string) (string, error) {
	read := func() ([]byte, error) { return dotenv.ReadText(in.Stdin) }
	stdin := command.Descriptor(in.Stdin)
	if state, err := term.GetState(stdin); err == nil {
		if err := in.Call(in.Ctx, http.MethodGet, secretPath(name), nil, nil); err == nil {
			in.Note("%s exists, and this replaces its value. Ctrl-C keeps it.", name)
		}
		fmt.Fprintf(in.Stderr, "Value of %s (not shown): ", name)
		defer in.Note("")
		// Ctrl-C must not leave the terminal without its echo.
		defer term.Restore(stdin, state) //nolint:errcheck // Nothing more can be done.
		read = func() ([]byte, error) { return term.ReadPassword(stdin) }
	}
	value, err := command.UnlessInterrupted(in.Ctx, read)
	if err == nil && !utf8.Valid(value) {
		err = errors.New("the value is not UTF-8 text, so no header can carry it")
	}
	return string(value), err
}

var errUnknownProvider = errors.New("its provider is not known")

// putSecret adds a secret. One that already has that name gets the new value if replace is set, and otherwise stays.
func putSecret(in command.Invocation, spec core.SecretSpec, replace bool) (secret api.Secret, existed bool, err error) {
	err = in.Call(in.Ctx, http.MethodGet, secretPath(spec.Name), nil, &secret)
	switch {
	case err == nil && replace:
		secret, err = rotateSecret(in, secret, spec)
		return secret, true, err
	case !core.IsNotFound(err):
		return secret, err == nil, err
	case !saysWhere(spec) && secrets.ProviderOf(strings.TrimSpace(spec.Name)) == "":
		const cure = "say which hosts may receive the key, with --provider NAME, --host api.example.com or --endpoint URL"
		return secret, false, fmt.Errorf("%s: %w; %s", spec.Name, errUnknownProvider, cure)
	}
	err = in.Call(in.Ctx, http.MethodPost, "/secrets", spec, &secret)
	return secret, false, err
}

func saysWhere(spec core.SecretSpec) bool {
	return spec.Provider != "" || spec.Hosts != nil || spec.Endpoint != nil
}

// checkSameSettings refuses a spec whose hosts or settings, if it has any, are not those of the secret.
func checkSameSettings(secret api.Secret, spec core.SecretSpec) error {
	if !saysWhere(spec) && spec.Auth == nil && !spec.AllowNewCredentials {
		return nil
	}
	wanted, _, err := secrets.Define(spec)
	if err != nil {
		return err
	}
	// Whether there is a key id belongs to the value, and the API shows the type apart from the config.
	if wanted.Auth.AWS != nil && secret.Config.AWS != nil {
		wanted.Auth.AWS.HasKeyID = secret.Config.AWS.HasKeyID
	}
	wanted.Auth.Type = ""
	samePlace := slices.Equal(wanted.Hosts, secret.Hosts) && reflect.DeepEqual(wanted.Endpoint, secret.Endpoint)
	if !samePlace || !reflect.DeepEqual(wanted.Auth, secret.Config) {
		return fmt.Errorf("%s exists with other hosts or settings, and only its value can change here; "+
			"leave those out, use emberbox secret header, or first run: emberbox secret rm %[1]s", secret.Name)
	}
	return nil
}

// rotateSecret gives a secret the spec's value, if the spec has the same hosts and settings.
func rotateSecret(in command.Invocation, secret api.Secret, spec core.SecretSpec) (api.Secret, error) {
	if err := checkSameSettings(secret, spec); err != nil {
		return secret, err
	}
	update := core.SecretUpdate{SecretValue: spec.SecretValue}
	// Beside a change of the default, the server would take an empty value for no new value, and not refuse it.
	if spec.Default && (spec.Value != "" || spec.Endpoint != nil && spec.Endpoint.NoKey) {
		update.Default = &spec.Default
	}
	err := in.Call(in.Ctx, http.MethodPatch, secretPath(spec.Name), update, &secret)
	return secret, err
}

func listSecretsCommand() *cobra.Command {
	var revoked bool
	cmd := &cobra.Command{
		Use:     "ls",
		Aliases: []string{"list"},
		Short:   "List secrets, without their values",
		Args:    command.ArgCount(0, 0),
		RunE: command.WithClient(func(in command.Invocation) error {
			if revoked {
				return command.CallAndList(in, "/secrets?revoked=true", revokedRows)
			}
			return command.CallAndList(in, "/secrets", secretRows)
		}),
	}
	cmd.Flags().BoolVar(&revoked, "revoked", false, "list revoked secrets instead, with their ids for secret audit")
	return cmd
}

func revokedRows(list ...api.Secret) [][]string {
	rows := [][]string{{"ID", "NAME", "PROVIDER", "REVOKED", "LAST USED"}}
	for _, s := range list {
		rows = append(rows, []string{
			s.ID, s.Name, cmp.Or(s.Provider, "-"), command.Since(s.RevokedAt, "-"), command.Since(s.LastUsedAt, "never"),
		})
	}
	return rows
}

func removeSecretCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "rm NAME...",
		Short:             "Revoke secrets, and cut the connections that use them",
		Example:           "  emberbox secret rm OPENAI_API_KEY",
		Args:              command.ArgCount(1, -1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: command.WithClient(func(in command.Invocation) error {
			return command.ForEachArg(in, func(name string) (string, string, error) {
				err := in.Call(in.Ctx, http.MethodDelete, secretPath(name), nil, nil)
				return name, "revoked " + name, err
			})
		}),
	}
}
