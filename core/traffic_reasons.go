package core

import (
	"cmp"
	"strings"
)

// trafficReasons explain the codes with which the gateway refuses traffic.
var trafficReasons = map[string]string{
	"implicit-deny":              "no rule allows it",
	"cidr":                       "its address is denied",
	"url":                        "no rule allows that method and path",
	"internal-ip":                "its address is private",
	"egress_blocked":             "the network rules do not allow it",
	"name-mismatch":              "the request named another host",
	"host_mismatch":              "the request named another host",
	"limit":                      "too many at once",
	"not_http":                   "it was not HTTP, so the rules could not check it",
	"credential_host_mismatch":   "the secret is not for this host",
	"credential_needs_tls":       "a secret is sent only over HTTPS",
	"credential_revoked":         "the secret has been revoked",
	"credential_minting_refused": "the request would have made a new credential",
}

// TrafficReason puts into words the code with which some traffic was refused, or failed.
func TrafficReason(code string) string {
	return cmp.Or(trafficReasons[code], strings.NewReplacer("_", " ", "-", " ").Replace(code))
}
