package web

import (
	"emberbox/server/edge"
	"emberbox/server/stream"
	"emberbox/services"
)

// handler answers with a page, or with what a form shows.
type handler func(*request) error

// endpoint is a row of the route table.
type endpoint struct {
	// pattern is the method and the path. A page's wildcards are written as Fiber's, and a stream's as net/http's.
	pattern string
	// public is set for a route that needs no session. Every other path is under a team's root.
	public bool
	where  locator
	// A row has one of these two handlers.
	page   handler
	stream stream.Handler
}

// public is a page or a form that anybody may use.
func public(pattern string, handle handler) endpoint {
	return endpoint{pattern: pattern, public: true, where: anywhere, page: handle}
}

// page is a page or a form for the members of a team.
func page(pattern string, where locator, handle handler) endpoint {
	return endpoint{pattern: pattern, where: where, page: handle}
}

// streamed is one of the API's own streams, for the members of a team.
func streamed(pattern string, where locator, handle stream.Handler) endpoint {
	return endpoint{pattern: pattern, where: where, stream: handle}
}

// endpoints returns every route of the dashboard.
func endpoints(all *services.All, s site) []endpoint {
	frame := sandboxFrame{sandboxes: all.Sandboxes, runs: all.Runs}
	var (
		signIn = signInPages{site: s, accounts: all.Accounts}
		list   = sandboxListPages{sandboxes: all.Sandboxes, cluster: all.Cluster}
		create = createPages{creator: all.Creator, sandboxes: all.Sandboxes, keyring: all.Secrets, templates: all.Templates}
		box    = sandboxPages{
			sandboxes: all.Sandboxes, history: all.History, templates: all.Templates, usage: all.Usage, names: all.Names,
		}

		settings  = settingsPages{sandboxes: all.Sandboxes, policies: all.Policies, accounts: all.Accounts}
		agent     = agentPages{runs: all.Runs}
		processes = processPages{processes: all.Processes}
		files     = filePages{processes: all.Processes}
		previews  = previewPages{ports: all.Ports, site: s.Site}
		network   = networkPages{policies: all.Policies, keyring: all.Secrets}
		lock      = lockPages{sandboxes: all.Sandboxes, proposals: all.Proposals, policies: all.Policies}
		branches  = branchPages{sandboxFrame: frame, snapshots: all.Snapshots, tries: all.Tries}
		tries     = tryPages{sandboxes: all.Sandboxes, tries: all.Tries}
		compare   = comparePages{tries: all.Tries, compare: all.Compare, names: all.Names}
		snapshots = snapshotPages{snapshots: all.Snapshots}
		templates = templatePages{templates: all.Templates, policies: all.Policies, keyring: all.Secrets}
		secrets   = secretPages{keyring: all.Secrets}
		team      = teamPages{accounts: all.Accounts, history: all.History, cluster: all.Cluster}
		quotas    = quotaPages{accounts: all.Accounts, quotas: all.Quotas}
		webhooks  = webhookPages{webhooks: all.Webhooks}
		keys      = keyPages{accounts: all.Accounts, keyring: all.Secrets, templates: all.Templates}
	)
	tab := frame.tab
	var (
		toStopProcess   = byField(all.Processes, "process", edge.StopProcessTarget)
		toRemoveProcess = byField(all.Processes, "process", edge.RemoveProcessTarget)
		toProcessLog    = byPath(all.Processes, "process", edge.ProcessLogTarget)
		toCancelRun     = byField(all.Runs, "run", edge.CancelRunTarget)
		toContinueRun   = byField(all.Runs, "run", edge.ContinueRunTarget)
		toTranscript    = byPath(all.Runs, "run", edge.TranscriptTarget)
	)
	inside := func(handle stream.Inside) stream.Handler { return stream.Connected(all.Processes, handle) }

	return []endpoint{
		public("GET /", signIn.home),
		public("GET /login", loginPage),
		public("POST /login", signIn.login),
		public("POST /logout", signIn.logout),
		public("GET /join", signIn.joinPage),
		public("POST /join", signIn.join),

		page("GET /sandboxes", anywhere, list.show),
		page("GET /sandboxes/new", anywhere, forMembers(create.form)),
		page("POST /sandboxes", toCreate, create.sandbox),
		// The cluster routes each of the sandboxes by itself.
		page("POST /sandboxes/bulk", anywhere, list.bulk),

		page("GET /sandboxes/:id", toWatch, tab(box.overview)),
		page("GET /sandboxes/:id/events", toWatch, tab(box.events)),
		page("POST /sandboxes/:id/pause", toStop, box.pause),
		page("POST /sandboxes/:id/resume", toWake, box.resume),
		page("POST /sandboxes/:id/restart", toChange, box.restart),
		page("POST /sandboxes/:id/delete", toStop, box.delete),
		page("POST /sandboxes/:id/snapshot", toChange, snapshots.take),
		page("POST /sandboxes/:id/rollback", toChange, snapshots.rollback),
		page("POST /sandboxes/:id/fork", toChange, forkWith(all.Creator.Fork)),
		page("GET /sandboxes/:id/settings", toWatch, forMembers(tab(settings.show))),
		page("POST /sandboxes/:id/settings", toUpdate, settings.save),
		page("POST /sandboxes/:id/shares", anywhere, settings.share),
		page("POST /sandboxes/:id/shares/remove", anywhere, settings.unshare),

		page("GET /sandboxes/:id/agent", toWatch, tab(agent.show)),
		page("POST /sandboxes/:id/runs", toWake, agent.ask),
		page("POST /sandboxes/:id/runs/cancel", toCancelRun, agent.cancel),
		page("POST /sandboxes/:id/runs/continue", toContinueRun, agent.continueRun),
		streamed("GET /sandboxes/{id}/runs/{run}/events", toTranscript, stream.RunEvents(all.Runs)),

		page("GET /sandboxes/:id/terminal", toWatch, forMembers(tab(processes.terminal))),
		streamed("GET /sandboxes/{id}/terminal/socket", toEnter, inside(stream.Terminal)),
		page("GET /sandboxes/:id/processes", toWatch, tab(processes.list)),
		page("POST /sandboxes/:id/processes", toWake, processes.start),
		page("POST /sandboxes/:id/processes/stop", toStopProcess, processes.stop),
		page("POST /sandboxes/:id/processes/remove", toRemoveProcess, processes.remove),
		streamed("GET /sandboxes/{id}/processes/{process}/logs", toProcessLog, stream.ProcessLog(all.Processes)),

		page("GET /sandboxes/:id/files", toWatch, forMembers(tab(filesTab))),
		page("GET /sandboxes/:id/files/panel", toEnter, files.panel),
		page("POST /sandboxes/:id/files/delete", toEnter, files.remove),
		page("POST /sandboxes/:id/files/directory", toEnter, files.makeDirectory),
		page("GET /sandboxes/:id/files/move", toEnter, files.moveDialog),
		page("POST /sandboxes/:id/files/move", toEnter, files.move),
		streamed("GET /sandboxes/{id}/files/socket", toEnter, stream.WatchFiles(all.Processes)),
		streamed("GET /sandboxes/{id}/files/download", toEnter, inside(stream.ReadFile)),
		streamed("POST /sandboxes/{id}/files/upload", toEnter, inside(stream.WriteFile)),

		page("GET /sandboxes/:id/previews", toWatch, tab(previews.list)),
		page("POST /sandboxes/:id/previews", toReach, previews.publish),
		page("GET /sandboxes/:id/previews/open", toReach, previews.open),
		page("POST /sandboxes/:id/previews/share", toReach, previews.share),
		page("POST /sandboxes/:id/previews/rotate", toReach, previews.rotate),
		page("POST /sandboxes/:id/previews/unpublish", toReach, previews.unpublish),
		page("POST /sandboxes/:id/address/rotate", toReach, previews.rotateAddress),

		page("GET /sandboxes/:id/network", toWatch, tab(network.show)),
		page("POST /sandboxes/:id/network/allow", toChange, network.allow),
		page("POST /sandboxes/:id/network/deny", toChange, network.deny),
		page("POST /sandboxes/:id/network/remove", toChange, network.remove),
		page("GET /sandboxes/:id/network/lock", toWatch, forMembers(lock.propose)),
		page("POST /sandboxes/:id/network/lock", toChange, lock.apply),
		page("GET /sandboxes/:id/secrets", toWatch, tab(network.bindings)),
		page("POST /sandboxes/:id/secrets", toChange, network.bind),
		page("POST /sandboxes/:id/secrets/unbind", toChange, network.unbind),

		page("GET /sandboxes/:id/branches", anywhere, branches.tree),
		page("GET /sandboxes/:id/tries/new", anywhere, forMembers(tries.form)),
		page("POST /sandboxes/:id/tries", toChange, tries.start),
		page("GET /sandboxes/:id/keep", anywhere, forMembers(tries.askToKeep)),
		// The cluster routes the deletion of each other attempt by itself.
		page("POST /sandboxes/:id/keep", anywhere, tries.keep),
		page("GET /tries/:id", anywhere, compare.attempts),
		page("GET /compare", anywhere, compare.sandboxes),
		page("POST /compare", toCompare, compare.files),

		page("GET /templates", anywhere, templates.list),
		page("GET /templates/new", anywhere, forMembers(templates.form)),
		page("POST /templates", toCreateTemplate, templates.create),
		streamed("POST /templates/context", toLayers, templates.uploadContext),
		page("GET /templates/:id", anywhere, templates.show),
		page("GET /templates/:id/settings", anywhere, forMembers(templates.form)),
		page("POST /templates/:id/settings", toChangeTemplate(templates), forMembers(templates.change)),
		page("POST /templates/:id/rebuild", toRebuild, templates.rebuild),
		page("POST /templates/:id/cancel", toCancelBuild, templates.cancelBuild),
		page("POST /templates/:id/delete", anywhere, templates.delete),
		streamed("GET /templates/{template}/builds/{id}/logs", toWatchBuild, stream.BuildLog(all.Templates)),

		page("GET /snapshots", anywhere, snapshots.list),
		page("POST /snapshots/:id/fork", toForkSnapshot, forkWith(all.Creator.ForkSnapshot)),
		page("POST /snapshots/:id/settings", anywhere, snapshots.save),
		page("POST /snapshots/:id/delete", anywhere, snapshots.delete),

		page("GET /secrets", anywhere, secrets.list),
		page("POST /secrets", anywhere, secrets.create),
		page("POST /secrets/import", anywhere, secrets.importFile),
		page("GET /secrets/:id", anywhere, secrets.show),
		page("POST /secrets/:id/rotate", anywhere, secrets.rotate),
		page("POST /secrets/:id/header", anywhere, secrets.setHeader),
		page("POST /secrets/:id/default", anywhere, secrets.setDefault),
		page("POST /secrets/:id/revoke", anywhere, secrets.revoke),

		page("GET /team", anywhere, team.members),
		page("POST /team/members/:id/role", anywhere, team.setRole),
		page("POST /team/members/:id/remove", anywhere, team.removeMember),
		page("POST /team/invitations", anywhere, team.invite),
		page("POST /team/invitations/:id/revoke", anywhere, team.revokeInvitation),
		page("GET /team/keys", anywhere, keys.list),
		page("POST /team/keys", anywhere, keys.create),
		page("POST /team/keys/:id/rotate", anywhere, keys.rotate),
		page("POST /team/keys/:id/revoke", anywhere, keys.revoke),
		page("GET /team/webhooks", anywhere, webhooks.list),
		page("POST /team/webhooks", anywhere, webhooks.create),
		page("GET /team/webhooks/:id", anywhere, webhooks.show),
		page("POST /team/webhooks/:id/test", anywhere, webhooks.test),
		page("POST /team/webhooks/:id/resend", anywhere, webhooks.resend),
		page("POST /team/webhooks/:id/remove", anywhere, webhooks.remove),
		page("GET /team/quotas", anywhere, quotas.list),
		page("GET /team/audit", anywhere, team.audit),
		page("POST /teams", anywhere, quotas.createTeam),
		page("POST /teams/:id", anywhere, quotas.renameTeam),
		page("POST /teams/:id/quota", anywhere, quotas.save),
		page("POST /teams/:id/delete", anywhere, quotas.deleteTeam),

		page("GET /nodes", anywhere, team.nodes),
		page("GET /connect", anywhere, connectPage),

		page("GET /account", anywhere, accountPage),
		page("POST /account/name", anywhere, signIn.rename),
		page("POST /account/password", anywhere, signIn.changePassword),
	}
}
