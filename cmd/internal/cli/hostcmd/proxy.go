package hostcmd

import (
	"github.com/spf13/pflag"

	"emberbox/internal/webproxy"
)

func proxyFlags(flags *pflag.FlagSet, options *webproxy.Options) {
	flags.StringVar(&options.URL, "egress-proxy", "",
		"use the outbound HTTP proxy at this `URL`; if it has a password, use EMBERBOX_EGRESS_PROXY instead")
	flags.StringSliceVar(&options.Except, "egress-no-proxy", nil,
		"bypass the proxy for this `name` and its subdomains, or for this IP address or range")
}

// exportProxy sends the host's own downloads through the proxy, if there is one.
func exportProxy(options webproxy.Options) error {
	proxy, err := options.Check()
	if err != nil {
		return err
	}
	return proxy.Export()
}
