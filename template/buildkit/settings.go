package buildkit

import (
	"encoding/base64"
	"encoding/json"
)

// CacheGiB is how much of BuildKit's cache outlasts a build. What was used longest ago goes first.
const CacheGiB = 10

// portMark stands for the colon before a port, which no repository's name may have.
const portMark = "__"

type object = map[string]any

// daemonSettings give BuildKit containerd's store, from which it can export layers as they are.
func daemonSettings() object {
	return object{
		"features":            object{"containerd-snapshotter": true},
		"insecure-registries": []string{registryAddr.String()},
		// A step on the guest's own network could reach the guest's agent.
		"builder": object{"entitlements": object{"network-host": false}},
	}
}

func clientSettings(registry *Registry) object {
	login := base64.StdEncoding.EncodeToString([]byte("build:" + registry.password))
	return object{"auths": object{registryAddr.String(): object{"auth": login}}}
}

// conversions send every image to the Registry. BuildKit applies them until none matches, and neither matches a result.
var conversions = []struct{ from, to string }{
	{`^docker-image://([^/:]+)/(.+)$`, "docker-image://" + registryAddr.String() + "/${1}/${2}"},
	{`^docker-image://([^/:]+):(\d\d+)/(.+)$`, "docker-image://" + registryAddr.String() + "/${1}" + portMark + "${2}/${3}"},
}

func sourcePolicy() object {
	var rules []object
	for _, conversion := range conversions {
		rules = append(rules, object{
			"action":   "CONVERT",
			"selector": object{"identifier": conversion.from, "match_type": "REGEX"},
			"updates":  object{"identifier": conversion.to},
		})
	}
	return object{"rules": rules}
}

func encode(settings object) string {
	text, _ := json.Marshal(settings) // strings and booleans cannot fail
	return string(text)
}
