package webhook

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"emberbox/core"
)

const maxURLBytes = 2048

// slackHosts are those of Slack's incoming webhooks, which refuse any format but their own.
var slackHosts = []string{"hooks.slack.com", "hooks.slack-gov.com"}

// define checks a spec, and returns the webhook that it asks for and the URL to seal.
func define(spec core.WebhookSpec) (hook core.Webhook, address string, err error) {
	// Names are shown to the whole team, so a URL in the wrong field must get no further.
	if strings.Contains(spec.Name, "/") {
		return hook, "", core.Errorf(core.BadRequest, "name cannot hold a slash; give a short name, and the URL apart")
	}
	if hook.Name, err = core.CleanName(spec.Name); err != nil {
		return hook, "", err
	}
	target, err := parseURL(spec.URL)
	if err != nil {
		return hook, "", err
	}
	hook.Origin = target.Scheme + "://" + target.Host
	if hook.Format, err = chooseFormat(spec.Format, target); err != nil {
		return hook, "", err
	}
	hook.Events, err = chooseEvents(spec.Events)
	return hook, target.String(), err
}

// parseURL never quotes the URL in its errors.
func parseURL(text string) (*url.URL, error) {
	text = strings.TrimSpace(text)
	if len(text) > maxURLBytes {
		return nil, core.Errorf(core.BadRequest, "url may have %d bytes at most, not %d", maxURLBytes, len(text))
	}
	if strings.ContainsFunc(text, unicode.IsSpace) {
		return nil, core.Errorf(core.BadRequest, "url holds a space or a line break; give one URL, with any space as %%20")
	}
	target, err := url.Parse(text)
	if err != nil || target.Hostname() == "" || target.Scheme != "https" && target.Scheme != "http" {
		return nil, core.Errorf(core.BadRequest, "url must be a whole address that begins with https:// or http://")
	}
	if strings.Contains(target.Hostname(), ":") {
		return nil, core.Errorf(core.BadRequest, "webhooks are sent over IPv4 only; give a host's name or its IPv4 address")
	}
	if port, err := strconv.ParseUint(cmp.Or(target.Port(), "443"), 10, 16); err != nil || port == 0 {
		return nil, core.Errorf(core.BadRequest, "the port in url must be between 1 and 65535")
	}
	target.Host = strings.ToLower(target.Host)
	return target, nil
}

func chooseFormat(asked core.WebhookFormat, target *url.URL) (core.WebhookFormat, error) {
	format := core.WebhookFormat(strings.ToLower(strings.TrimSpace(string(asked))))
	switch {
	case format == core.StandardFormat, format == core.SlackFormat:
		return format, nil
	case format != "":
		return "", core.Errorf(core.BadRequest, "format must be standard or slack, not %.40q", asked)
	case slices.Contains(slackHosts, target.Hostname()):
		return core.SlackFormat, nil
	}
	return core.StandardFormat, nil
}

// chooseEvents returns the types that some names stand for, each once. A name is a type or an action.
func chooseEvents(names []string) (types []string, err error) {
	if len(names) == 0 {
		for _, action := range core.DefaultWebhookActions {
			types = append(types, action.Type())
		}
		return types, nil
	}
	for _, name := range names {
		eventType, err := typeNamed(name)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(types, eventType) {
			types = append(types, eventType)
		}
	}
	if slices.Contains(types, core.AllEvents) {
		amongAll := func(eventType string) bool { return !strings.HasPrefix(eventType, core.AccessCategory+".") }
		return append([]string{core.AllEvents}, slices.DeleteFunc(types, amongAll)...), nil
	}
	return types, nil
}

func typeNamed(typed string) (string, error) {
	name := strings.ToLower(strings.TrimSpace(typed))
	if name == core.AllEvents {
		return name, nil
	}
	for _, action := range core.Actions {
		if name == action.Type() || name == string(action) {
			return action.Type(), nil
		}
	}
	return "", core.Errorf(core.BadRequest, "there is no event %.60q; give %q, or types such as %s; "+
		"to list them, run: emberbox webhook types", typed, core.AllEvents, core.DidEndRun.Type())
}
