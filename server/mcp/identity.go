package mcp

import (
	"context"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"emberbox/accounts"
	"emberbox/core"
	"emberbox/server/api/mcpapi"
)

// maxLent is how many sandboxes the settings may name.
const maxLent = 50

func lendsAny(s mcpapi.Settings) bool { return len(s.Sandboxes)+len(s.Templates)+len(s.Secrets) > 0 }

func readSettings(rawQuery string) (settings mcpapi.Settings, err error) {
	query, err := url.ParseQuery(rawQuery)
	if err != nil {
		return settings, core.Errorf(core.BadRequest, "the query of /mcp is malformed: %v", err)
	}
	for name, values := range query {
		switch strings.ToLower(name) {
		case "sandbox":
			settings.Sandboxes = append(settings.Sandboxes, values...)
		case "template":
			settings.Templates = append(settings.Templates, values...)
		case "secret":
			settings.Secrets = append(settings.Secrets, values...)
		case "unrestricted":
			if settings.Unrestricted, err = strconv.ParseBool(strings.TrimSpace(values[0])); err != nil {
				return settings, core.Errorf(core.BadRequest, "unrestricted must be true or false, not %.40q", values[0])
			}
		default:
			return settings, core.Errorf(core.BadRequest,
				"/mcp has no setting %.40q; it takes sandbox, template, secret and unrestricted", name)
		}
	}
	if len(settings.Sandboxes) > maxLent {
		return settings, core.Errorf(core.BadRequest, "name %d sandboxes at most; for more, use emberbox share", maxLent)
	}
	return settings, nil
}

// admitModel returns the pass that tools run under, which may be the caller's own. Closing a pass twice does no harm.
func (g gate) admitModel(caller *accounts.Pass, rawQuery string) (*accounts.Pass, error) {
	settings, err := readSettings(rawQuery)
	switch {
	case err != nil:
		return nil, err
	case caller.Restricted && (settings.Unrestricted || lendsAny(settings)):
		return nil, core.Errorf(core.Forbidden,
			"this key is restricted, and no setting of MCP can widen it; have a member run emberbox share, or use another key")
	case caller.Restricted, settings.Unrestricted:
		return caller, nil
	}
	loan := accounts.Loan{Templates: settings.Templates, Secrets: settings.Secrets}
	for _, ref := range settings.Sandboxes {
		id, err := g.sandboxToLend(caller.Context, caller.Actor, strings.TrimSpace(ref))
		if err != nil {
			return nil, err
		}
		loan.Sandboxes = append(loan.Sandboxes, id)
	}
	return g.Accounts.AdmitModel(caller, loan)
}

// sandboxToLend returns the id of the sandbox that the caller means. A whole id is taken as it is, so that the
// model goes on working once that sandbox is deleted. Every use of it is still kept to the caller's team.
func (g gate) sandboxToLend(ctx context.Context, caller core.Actor, ref string) (string, error) {
	if ref == "" {
		return "", core.Errorf(core.BadRequest, "the setting sandbox is empty; give a sandbox's name or id")
	}
	id, err := g.Names.Sandbox(ctx, caller, ref)
	if core.IsNotFound(err) {
		return "", core.Errorf(core.BadRequest,
			"the setting sandbox names %.80q, and there is no such sandbox; fix the MCP server's URL", ref)
	}
	if core.CodeOf(err) == core.Conflict {
		return "", core.Errorf(core.BadRequest, "the setting sandbox: %s", core.Public(err).Message)
	}
	if err != nil || id == core.CleanID(ref) {
		return id, err
	}
	return id, g.refuseNamesakes(ctx, caller, ref)
}

// refuseNamesakes refuses a name that several sandboxes have in any letter case. The name is looked up for each request,
// so a model that renamed or deleted the exact match would otherwise be lent the next best.
func (g gate) refuseNamesakes(ctx context.Context, caller core.Actor, name string) error {
	named, _, err := g.Sandboxes.List(ctx, caller, core.SandboxFilter{Query: name})
	named = slices.DeleteFunc(named, func(sb core.Sandbox) bool { return !strings.EqualFold(sb.Name, name) })
	if len(named) > 1 {
		return core.Errorf(core.BadRequest,
			"the setting sandbox names %q, and %d sandboxes have that name; give an id instead", name, len(named))
	}
	return err
}
