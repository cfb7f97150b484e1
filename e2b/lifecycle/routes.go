package lifecycle

import (
	"net/http"
	"strings"

	"emberbox/core"
	"emberbox/e2b/envd"
	"emberbox/e2b/ident"
	"emberbox/e2b/rest"
	"emberbox/preview"
	"emberbox/services"
)

func Endpoints(all *services.All, site preview.Site) []rest.Endpoint {
	reply := func(c rest.Call, sb core.Sandbox) error {
		return c.Send(http.StatusCreated, map[string]any{"templateID": "base", "sandboxID": ident.SandboxID(sb.ID, ""), "clientID": "emberbox",
			"envdVersion": envd.Version, "envdAccessToken": all.Tokens.AccessToken(c.Actor, sb.ID), "domain": strings.TrimPrefix(site.Origin("x"), "https://x.")})
	}
	create := func(c rest.Call) error {
		var body map[string]any
		_ = c.Decode(&body)
		spec := core.SandboxSpec{Env: map[string]string{}}
		env, _ := body["envVars"].(map[string]any)
		for k, v := range env {
			spec.Env[k], _ = v.(string)
		}
		if t, _ := body["templateID"].(string); t != "base" {
			spec.FromTemplate = t
		}
		sb, _, err := all.Creator.Create(c.Ctx, c.Actor, spec, false)
		if err != nil {
			return err
		}
		return reply(c, sb)
	}
	connect := func(c rest.Call) error {
		sb, err := all.Sandboxes.Activate(c.Ctx, c.Actor, c.Request.PathValue("id"))
		if err != nil {
			return err
		}
		return reply(c, sb)
	}
	return []rest.Endpoint{{Pattern: "POST /v2/sandboxes", Handle: create}, {Pattern: "POST /sandboxes", Handle: create},
		{Pattern: "POST /v2/sandboxes/{id}/connect", Handle: connect}, {Pattern: "POST /sandboxes/{id}/connect", Handle: connect},
		{Pattern: "DELETE /sandboxes/{id}", Handle: func(c rest.Call) error { return c.Done(all.Sandboxes.Delete(c.Ctx, c.Actor, c.Request.PathValue("id"))) }}}
}
