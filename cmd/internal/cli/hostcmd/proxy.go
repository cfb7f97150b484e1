package hostcmd

import (
	"github.com/spf13/pflag"

	"emberbox/internal/webproxy"
)

func proxyFlags(flags *pflag.FlagSet, options *webproxy.Options) {
	flags.StringVar(&options.URL, "egress-proxy", "",
		"go out through the HTTP proxy at this `URL`; give one with a password in EMBERBOX_EGRESS_PROXY")
	flags.StringSliceVar(&options.Except, "egress-no-proxy", nil,
		"reach this `name`, with those under it, or this address or range, without the proxy")
}

// exportProxy sends the host's own downloads through the proxy, if there is one.
func exportProxy(options webproxy.Options) error {
	proxy, err := options.Check()
	if err != nil {
		return err
	}
	return proxy.Export()
}
