package egress

import (
	"fmt"
	"net/http"
	"strings"

	"emberbox/core"
	"emberbox/egress/rules"
	"emberbox/secrets"
)

// holdToEndpoints refuses a request that would take a model endpoint's key outside that endpoint's API,
// whatever the sandbox's own rules allow.
func (c *connection) holdToEndpoints(r *http.Request, used []core.Binding) error {
	for _, binding := range used {
		if binding.Secret.Endpoint == nil {
			continue
		}
		allowed := secrets.EndpointRules(*binding.Secret.Endpoint)
		set, err := rules.Parse(core.Network{AllowOut: allowed})
		if err != nil {
			return err
		}
		// The path may have been signed by now, so one that is not normal cannot be corrected.
		path := r.URL.EscapedPath()
		if path != rules.Normalise(path) || !set.Request(c.endpoint(), r.Method, path).Allowed {
			message := fmt.Sprintf("the key in %s is for %s, and not for %s://%s:%d%.500s",
				binding.EnvKey, strings.Join(allowed, ", "), c.scheme(), c.link.name, c.to.Port(), path)
			return &secrets.Refusal{Status: http.StatusForbidden, Code: "credential_host_mismatch", Message: message}
		}
		dropPathOverrides(r.Header)
	}
	return nil
}
