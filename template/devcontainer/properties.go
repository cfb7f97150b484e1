package devcontainer

import (
	"maps"
	"slices"
	"strings"
)

var followed = []string{
	"image", "build", "dockerFile", "context", "build.dockerfile", "build.context", "build.args", "build.target",
	"containerEnv", "remoteEnv", "containerUser", "remoteUser", "workspaceFolder", "workspaceMount", "forwardPorts",
	"onCreateCommand", "updateContentCommand", "postCreateCommand", "postStartCommand", "overrideCommand",
}

// essential are the properties that no dev container can do without.
var essential = []string{"image", "build", "dockerFile", "build.dockerfile", "dockerComposeFile", skipList}

// skipped are the properties that change nothing in a sandbox.
var skipped = []string{
	// These are for an editor.
	"$schema", "name", "customizations", "extensions", "settings", "devPort", "portsAttributes", "otherPortsAttributes",
	"shutdownAction", "waitFor", "secrets",
	// A VM has an init and every capability, and shares no files with the host.
	"init", "privileged", "capAdd", "securityOpt", "updateRemoteUserUID",
	// These only add to a property that is refused, or only save time.
	"overrideFeatureInstallOrder", "service", "runServices", "extendsMergeMode", "build.cacheFrom",
}

// cures are for the properties that matter and cannot be followed.
var cures = map[string]string{
	"features":          "install those tools in a Dockerfile, or name an image that has them",
	"mounts":            "a sandbox has no files of the host, and its own disk lasts; copy files in with emberbox cp",
	"runArgs":           "a sandbox is a VM that has every capability; put variables in containerEnv",
	"dockerComposeFile": "give an image or a Dockerfile, or run docker compose in a sandbox of the template emberbox/docker",
	"initializeCommand": "it would run on your own machine, so run it yourself first",
	"postAttachCommand": "no editor attaches to a sandbox; put the command in postStartCommand",
	"appPort":           "list the ports in forwardPorts",
	"hostRequirements":  "give the size with --vcpu, --memory and --disk",
	"userEnvProbe":      "commands read no shell's profile; put their variables in remoteEnv",
	"extends":           "copy in the properties of the other file",
	"build.options":     "use build.args and build.target",
}

// refuseTheRest notes a fault for each property that asks for something, and is neither followed nor skipped.
func (f *file) refuseTheRest() {
	properties := slices.Collect(maps.Keys(f.properties))
	for key := range f.object("build") {
		properties = append(properties, "build."+key)
	}
	slices.Sort(properties)
	for _, property := range properties {
		meant := slices.IndexFunc(followed, func(known string) bool { return strings.EqualFold(known, property) })
		switch {
		case slices.Contains(followed, property), slices.Contains(skipped, property), asksNothing(f.get(property)):
		case property == "userEnvProbe" && f.get(property) == "none":
		case cures[property] != "":
			f.fail(property, "is not supported: %s", cures[property])
		case meant >= 0:
			f.fail(property, "must be written %s", followed[meant])
		default:
			f.fail(property, "is not a property of a dev container; check its spelling")
		}
	}
}

func asksNothing(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		return len(value) == 0
	case []any:
		return len(value) == 0
	}
	return value == nil || value == ""
}
