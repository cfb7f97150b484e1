package web

import (
	"maps"
	"slices"

	"emberbox/core"
	"emberbox/server"
)

type handler func(*request) error

// route is a page or a form under a team's root.
type route struct {
	pattern string
	handle  handler
}

func (d *dashboard) publicPages() map[string]handler {
	return map[string]handler{
		"GET /":        d.home,
		"GET /login":   d.loginPage,
		"POST /login":  d.login,
		"POST /logout": d.logout,
		"GET /join":    d.joinPage,
		"POST /join":   d.join,
	}
}

func (d *dashboard) teamPages() []route {
	return []route{
		{"GET /sandboxes", d.sandboxesPage},
		{"GET /sandboxes/new", forMembers(d.createPage)},
		{"POST /sandboxes", d.create},
		{"POST /sandboxes/bulk", d.bulk},

		{"GET /sandboxes/:id", d.tab(d.overview)},
		{"POST /sandboxes/:id/pause", d.pause},
		{"POST /sandboxes/:id/resume", d.resume},
		{"POST /sandboxes/:id/restart", d.restart},
		{"POST /sandboxes/:id/snapshot", d.takeSnapshot},
		{"POST /sandboxes/:id/fork", d.fork(d.Service.Fork)},
		{"POST /sandboxes/:id/rollback", d.rollback},
		{"POST /sandboxes/:id/delete", d.delete},
		{"GET /sandboxes/:id/settings", forMembers(d.tab(d.settings))},
		{"POST /sandboxes/:id/settings", d.saveSettings},
		{"POST /sandboxes/:id/shares", d.share},
		{"POST /sandboxes/:id/shares/remove", d.unshare},

		{"GET /sandboxes/:id/agent", d.tab(d.agent)},
		{"POST /sandboxes/:id/runs", d.ask},
		{"POST /sandboxes/:id/runs/cancel", d.cancelRun},
		{"POST /sandboxes/:id/runs/continue", d.continueRun},

		{"GET /sandboxes/:id/terminal", forMembers(d.tab(d.terminal))},
		{"GET /sandboxes/:id/processes", d.tab(d.processes)},
		{"POST /sandboxes/:id/processes", d.startProcess},
		{"POST /sandboxes/:id/processes/stop", d.stopProcess},
		{"POST /sandboxes/:id/processes/remove", d.removeProcess},
		{"GET /sandboxes/:id/files", forMembers(d.tab(files))},
		{"GET /sandboxes/:id/files/panel", d.filePanel},
		{"POST /sandboxes/:id/files/delete", d.removeFile},

		{"GET /sandboxes/:id/previews", d.tab(d.previews)},
		{"POST /sandboxes/:id/previews", d.publish},
		{"GET /sandboxes/:id/previews/open", d.openPreview},
		{"POST /sandboxes/:id/previews/share", d.sharePreview},
		{"POST /sandboxes/:id/previews/rotate", d.rotatePreview},
		{"POST /sandboxes/:id/previews/unpublish", d.unpublish},
		{"GET /sandboxes/:id/network", d.tab(d.network)},
		{"POST /sandboxes/:id/network/allow", editRules(d.Service.Allow, "Allowed %s.")},
		{"POST /sandboxes/:id/network/deny", editRules(d.Service.Deny, "Closed %s.")},
		{"GET /sandboxes/:id/secrets", d.tab(d.bindings)},
		{"POST /sandboxes/:id/secrets", d.bind},
		{"POST /sandboxes/:id/secrets/unbind", d.unbind},
		{"GET /sandboxes/:id/events", d.tab(d.events)},
		{"GET /sandboxes/:id/branches", d.branchesPage},
		{"GET /compare", forMembers(d.comparePage)},
		{"POST /compare", d.compare},

		{"GET /templates", d.templatesPage},
		{"GET /templates/new", forMembers(d.templateForm)},
		{"POST /templates", d.createTemplate},
		{"GET /templates/:id", d.templatePage},
		{"GET /templates/:id/settings", forMembers(d.templateForm)},
		{"POST /templates/:id/settings", forMembers(d.changeTemplate)},
		{"POST /templates/:id/rebuild", d.rebuild},
		{"POST /templates/:id/cancel", d.cancelBuild},
		{"POST /templates/:id/delete", d.deleteTemplate},

		{"GET /snapshots", d.snapshotsPage},
		{"POST /snapshots/:id/fork", d.fork(d.Service.ForkSnapshot)},
		{"POST /snapshots/:id/settings", d.saveSnapshot},
		{"POST /snapshots/:id/delete", d.deleteSnapshot},

		{"GET /secrets", d.secretsPage},
		{"POST /secrets", d.createSecret},
		{"POST /secrets/import", d.importSecrets},
		{"GET /secrets/:id", d.secretPage},
		{"POST /secrets/:id/rotate", d.rotateSecret},
		{"POST /secrets/:id/default", d.chooseSecret},
		{"POST /secrets/:id/revoke", d.revokeSecret},

		{"GET /team", d.membersPage},
		{"POST /team/members/:id/role", d.setRole},
		{"POST /team/members/:id/remove", d.removeMember},
		{"POST /team/invitations", d.invite},
		{"POST /team/invitations/:id/revoke", d.revokeInvitation},
		{"GET /team/keys", d.keysPage},
		{"POST /team/keys", d.createKey},
		{"POST /team/keys/:id/rotate", d.rotateKey},
		{"POST /team/keys/:id/revoke", d.revokeKey},
		{"GET /team/quotas", d.quotasPage},
		{"GET /team/audit", d.auditPage},
		{"POST /teams", d.createTeam},
		{"POST /teams/:id", d.saveTeam},

		{"GET /nodes", d.nodesPage},
		{"GET /connect", connectPage},

		{"GET /account", accountPage},
		{"POST /account/name", d.rename},
		{"POST /account/password", d.changePassword},
	}
}

// teamStreams are the API's own, which net/http keeps.
func (d *dashboard) teamStreams() map[string]server.Stream {
	return map[string]server.Stream{
		"GET /sandboxes/{id}/terminal/socket":          server.Connected(d.Service, server.Terminal),
		"GET /sandboxes/{id}/processes/{process}/logs": server.Logs(d.Service),
		"GET /sandboxes/{id}/runs/{run}/events":        server.RunEvents(d.Service),
		"GET /templates/{template}/builds/{id}/logs":   server.BuildLog(d.Service),
		"GET /sandboxes/{id}/files/download":           server.Connected(d.Service, server.ReadFile),
		"POST /sandboxes/{id}/files/upload":            server.Connected(d.Service, server.WriteFile),
	}
}

// TeamRoutes returns the method and pattern of every route under a team's root.
func TeamRoutes() []string {
	d := new(dashboard)
	patterns := slices.Collect(maps.Keys(d.teamStreams()))
	for _, page := range d.teamPages() {
		patterns = append(patterns, page.pattern)
	}
	return patterns
}

// forMembers keeps a page from viewers, who could use nothing on it. The services refuse them either way.
func forMembers(handle handler) handler {
	return func(r *request) error {
		if err := r.Actor.Require(core.Member); err != nil {
			return err
		}
		return handle(r)
	}
}
