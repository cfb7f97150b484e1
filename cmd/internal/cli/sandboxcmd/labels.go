package sandboxcmd

import (
	"fmt"
	"maps"

	"github.com/spf13/pflag"

	"emberbox/cmd/internal/cli/command"
	"emberbox/server/api"
)

// labelFlags adds --label, and the same flag under the API's word for labels.
func labelFlags(flags *pflag.FlagSet, labels map[string]string, usage string) {
	flags.Func("label", usage, command.AddPair(labels))
	flags.FuncP("metadata", "m", "the same as --label `NAME=VALUE`", command.AddPair(labels))
}

// labelChange is what the flags of an update do to a sandbox's labels.
type labelChange struct {
	set     map[string]string
	removed []string
}

func (c *labelChange) addFlags(flags *pflag.FlagSet) {
	c.set = map[string]string{}
	labelFlags(flags, c.set, "set the label `NAME=VALUE`, and keep the other labels")
	flags.StringArrayVar(&c.removed, "remove-label", nil, "remove the label with this `name`")
}

// over returns all the labels that a sandbox is to have, or nil if no flag changes them.
func (c *labelChange) over(sb api.Sandbox) (map[string]string, error) {
	if len(c.set)+len(c.removed) == 0 {
		return nil, nil
	}
	labels := map[string]string{}
	maps.Copy(labels, sb.Metadata)
	for _, name := range c.removed {
		if _, has := sb.Metadata[name]; !has {
			return nil, fmt.Errorf("%s has no label named %q; emberbox inspect shows its labels", sb.Name, name)
		}
		delete(labels, name)
	}
	maps.Copy(labels, c.set)
	return labels, nil
}
