package hostcmd

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"emberbox/cmd/internal/cli/command"
	"emberbox/cmd/internal/client"
	"emberbox/cmd/internal/daemon"
)

func frontFlags(flags *pflag.FlagSet, front *daemon.FrontOptions) {
	certificates := &front.Certificates
	flags.StringVar(&front.Listen, "listen", "127.0.0.1:8080", "the `address` to serve plain HTTP on")
	flags.StringVar(&front.ListenTLS, "listen-tls", "127.0.0.1:8443",
		"the `address` to serve HTTPS on, or off behind your own proxy")
	flags.StringVar(&certificates.Domain, "domain", "sandbox.localhost", "serve previews at <port>-<id>.`name`")
	flags.IntVar(&front.PublicPort, "public-port", 0,
		"the `port` in preview URLs (default: the port of --listen-tls, or 443 if that is off)")
	flags.StringVar(&certificates.CertFile, "tls-cert", "", "your own certificate `file`, for the domain and *.domain")
	flags.StringVar(&certificates.KeyFile, "tls-key", "", "the private key `file` for --tls-cert")
	flags.StringVar(&certificates.DNSProvider, "acme-dns", "",
		"get certificates by ACME, through this DNS `provider`: cloudflare, route53 or rfc2136")
	flags.StringVar(&certificates.ACMEEmail, "acme-email", "", "your email `address`, for the ACME CA")
	flags.StringVar(&certificates.ACMEDirectory, "acme-directory", "", "the ACME CA's directory `URL` (default: Let's Encrypt)")
	flags.StringVar(&certificates.ACMERoots, "acme-ca", "", "a `file` of root certificates to trust for --acme-directory")
	flags.StringSliceVar(&certificates.Resolvers, "acme-resolver", nil, "look up the ACME challenge at this DNS `server`")
	flags.StringVar(&certificates.RFC2136Server, "rfc2136-server", "", "the `host[:port]` of the zone's primary DNS server")
}

func caCommand() *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use:   "ca",
		Short: "Print the server's local CA certificate, for browsers to trust",
		Long: `Print the certificate of the server's local certificate authority (CA). This CA signs the HTTPS
certificates of previews, unless the server has --tls-cert or --acme-dns. It can sign only for
the server's domain.

To trust it:

  Chrome on Linux    certutil -d sql:$HOME/.pki/nssdb -A -t C,, -n Emberbox -i emberbox.crt
  Firefox            Settings, Certificates, Authorities, Import
  Debian or Ubuntu   sudo cp emberbox.crt /usr/local/share/ca-certificates/ && sudo update-ca-certificates
  macOS              sudo security add-trusted-cert -d -k /Library/Keychains/System.keychain emberbox.crt
  Windows            certutil -user -addstore Root emberbox.crt`,
		Example: `  emberbox ca > emberbox.crt
  curl --cacert emberbox.crt "$(emberbox preview demo 3000 --public)"`,
		Args: command.ArgCount(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			out := command.ConsoleOf(cmd)
			if dir == "" {
				config, err := out.Lookup().Server()
				if err != nil {
					return err
				}
				return client.Client{Config: config}.Call(cmd.Context(), http.MethodGet, "/ca.crt", nil, out.Stdout)
			}
			certificate, err := os.ReadFile(filepath.Join(dir, daemon.CAFile))
			if err != nil {
				return fmt.Errorf("%w; reading it needs sudo, "+
					"and it exists only once a server has started without --tls-cert or --acme-dns", err)
			}
			_, err = out.Stdout.Write(certificate)
			return err
		},
	}
	cmd.Flags().StringVar(&dir, "data", "", "read it from this data `directory` (default: ask the server)")
	return takeVariables(cmd)
}
