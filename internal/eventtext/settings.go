package eventtext

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"emberbox/core"
	"emberbox/internal/duration"
)

// timers says what a change of timers did, from the JSON that the API took.
func timers(text string) []string {
	var update core.TimersUpdate
	if err := json.Unmarshal([]byte(text), &update); err != nil {
		return nil
	}
	return []string{
		timer(update.Idle, "pause when idle for %", "never pause when idle"),
		timer(update.AutoPause, "pause after running for %", "no limit on running time"),
		timer(update.AutoDelete, "delete when paused for %", "never delete when paused"),
		timer(update.MaxLifetime, "delete at the age of %", "no limit on its age"),
		checkpoints(update.Checkpoints),
	}
}

func timer(setting core.Setting[int], on, off string) string {
	switch {
	case !setting.Given:
		return ""
	case setting.Value == nil:
		return off
	}
	return fill(on, duration.Format(*setting.Value))
}

func checkpoints(setting core.Setting[core.Checkpoints]) string {
	switch {
	case !setting.Given:
		return ""
	case setting.Value == nil:
		return "no checkpoints"
	}
	return fmt.Sprintf("checkpoint every %s, keep %d", duration.Format(setting.Value.IntervalSeconds), setting.Value.Keep)
}

// quota rewrites a list such as "5 sandboxes, 0 vCPU", in which earlier releases wrote a zero for no limit.
func quota(text string) string {
	all := strings.Split(text, ", ")
	limits := slices.DeleteFunc(slices.Clone(all), func(limit string) bool { return strings.HasPrefix(limit, "0 ") })
	switch len(limits) {
	case 0:
		return "no limits"
	case len(all):
		return text
	}
	return strings.Join(limits, ", ") + ", and no other limit"
}

// everywhere is the range with which a deny list closes the network.
const everywhere = "0.0.0.0/0"

// networkChange says what a sandbox's rules are, and what they were unless the network was open.
func networkChange(d details) []string {
	now := network(d.take("allow_out"), d.take("deny_out"))
	allowed, denied := d.take("old_allow_out"), d.take("old_deny_out")
	if allowed == "" && denied == "" {
		return []string{now}
	}
	return []string{now, "before: " + network(allowed, denied)}
}

func network(allowed, denied string) string {
	ranges := strings.Split(denied, ", ")
	closed := slices.Contains(ranges, everywhere)
	ranges = slices.DeleteFunc(ranges, func(r string) bool { return r == everywhere })
	except := fill(", and denies %", strings.Join(ranges, ", "))
	switch {
	case allowed != "":
		return "allows only " + allowed + except
	case closed:
		return "allows no host"
	}
	return "allows every public host" + except
}

// Ceiling says in one line what a restricted key may give its sandboxes.
func Ceiling(c core.Ceiling) string {
	parts := []string{"Network: " + cmp.Or(FirstFew(c.AllowOut), "none")}
	if c.OpensPublicNetwork() {
		parts[0] = "Network: all public"
	}
	if slices.Contains(c.Templates, core.EveryTemplate) {
		parts = append(parts, "Any template")
	} else if len(c.Templates) > 0 {
		parts = append(parts, "Templates: "+FirstFew(c.Templates))
	}
	if c.Images {
		parts = append(parts, "Any image")
	}
	secrets := c.Secrets
	if c.ModelSecrets {
		secrets = append([]string{"the models' defaults"}, secrets...)
	}
	return strings.Join(append(parts, "Secrets: "+cmp.Or(FirstFew(secrets), "none")), " · ")
}

// FirstFew lists names, and counts those that would make it too long to read.
func FirstFew(names []string) string {
	const most = 8
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
