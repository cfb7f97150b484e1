package server

import (
	"emberbox/server/edge"
	"emberbox/server/stream"
	"emberbox/services"
)

// endpoint is a row of the route table.
type endpoint struct {
	pattern string // the method and the path, as net/http writes them
	takes   credential
	where   locator
	// A row has one of these two handlers.
	json   jsonHandler
	stream stream.Handler
	// drains is set if a refused request's body is read to its end before the answer, as it always is on the data plane.
	drains bool
	// paged is set if the answer is one that people read in a pager, which takes none of it for minutes.
	paged bool
}

// plain is a route that takes and gives small bodies, usually JSON, and is served by Fiber.
func plain(pattern string, takes credential, where locator, handle jsonHandler) endpoint {
	return endpoint{pattern: pattern, takes: takes, where: where, json: handle}
}

// streamed is a route that net/http serves, because its body or its answer cannot be buffered.
func streamed(pattern string, takes credential, where locator, handle stream.Handler) endpoint {
	return endpoint{pattern: pattern, takes: takes, where: where, stream: handle}
}

// upload is streamed for a route whose callers may still be sending when they are refused.
func upload(pattern string, takes credential, where locator, handle stream.Handler) endpoint {
	return endpoint{pattern: pattern, takes: takes, where: where, stream: handle, drains: true}
}

// readable is streamed for a route whose answer may go to a pager, and cannot be taken up again.
func readable(pattern string, takes credential, where locator, handle stream.Handler) endpoint {
	return endpoint{pattern: pattern, takes: takes, where: where, stream: handle, paged: true}
}

// endpoints returns every route of the API.
func endpoints(all *services.All, config Config) []endpoint {
	details := sandboxDetails{policies: all.Policies, tokens: all.Tokens}
	var (
		host      = hostHandlers{upkeep: all.Upkeep, cluster: all.Cluster, health: config.Health, ca: config.CA}
		sandboxes = sandboxHandlers{
			sandboxes: all.Sandboxes, creator: all.Creator, policies: all.Policies, usage: all.Usage,
			repos: all.Repos, details: details,
		}
		snapshots = snapshotHandlers{snapshots: all.Snapshots, names: all.Names, details: details}
		changes   = changeHandlers{compare: all.Compare, names: all.Names}
		transfers = transferHandlers{transfer: all.Transfer, details: details}
		processes = processHandlers{processes: all.Processes}
		runs      = runHandlers{runs: all.Runs}
		tries     = tryHandlers{tries: all.Tries}
		network   = networkHandlers{policies: all.Policies, proposals: all.Proposals, templates: all.Templates}
		ports     = portHandlers{sandboxes: all.Sandboxes, ports: all.Ports, site: config.Site}
		templates = templateHandlers{templates: all.Templates}
		secrets   = secretHandlers{keyring: all.Secrets}
		events    = eventHandlers{history: all.History}
		webhooks  = webhookHandlers{webhooks: all.Webhooks}
		teams     = teamHandlers{accounts: all.Accounts, quotas: all.Quotas, dashboard: config.Dashboard}
		keys      = keyHandlers{accounts: all.Accounts}
	)
	var (
		toStopProcess    = byLookup(all.Processes, "process", edge.StopProcessTarget)
		toRemoveProcess  = byLookup(all.Processes, "process", edge.RemoveProcessTarget)
		toRunningProcess = byLookup(all.Processes, "process", edge.RunningProcessTarget)
		toProcessLog     = byLookup(all.Processes, "process", edge.ProcessLogTarget)
		toCancelRun      = byLookup(all.Runs, "run", edge.CancelRunTarget)
		toContinueRun    = byLookup(all.Runs, "run", edge.ContinueRunTarget)
		toTranscript     = byLookup(all.Runs, "run", edge.TranscriptTarget)
	)
	inside := func(handle stream.Inside) stream.Handler { return stream.Connected(all.Processes, handle) }

	return []endpoint{
		plain("GET /health", noCredential, anywhere, host.alive),
		plain("GET /ready", noCredential, anywhere, host.ready),
		plain("GET /ca.crt", noCredential, anywhere, host.certificate),
		plain("GET /openapi.yaml", noCredential, anywhere, sendOpenAPI),

		// The data plane.
		streamed("POST /exec", accessToken, toEnter, inside(stream.Exec)),
		streamed("POST /exec/stream", accessToken, toEnter, inside(stream.ExecEvents)),
		streamed("GET /exec/connect", accessToken, toEnter, inside(stream.ExecSocket)),
		streamed("GET /terminal", accessToken, toEnter, inside(stream.Terminal)),
		streamed("GET /forward", accessToken, toEnter, inside(stream.ForwardPort)),
		streamed("GET /files", accessToken, toEnter, inside(stream.ReadFile)),
		streamed("POST /files", accessToken, toEnter, inside(stream.WriteFile)),
		streamed("DELETE /files", accessToken, toEnter, inside(stream.RemoveFile)),
		streamed("POST /files/directory", accessToken, toEnter, inside(stream.MakeDirectory)),
		streamed("POST /files/move", accessToken, toEnter, inside(stream.MoveFile)),
		streamed("GET /files/watch", accessToken, toEnter, stream.WatchFiles(all.Processes)),

		plain("POST /sandboxes", apiKey, toCreate, sandboxes.create),
		plain("GET /sandboxes", apiKey, anywhere, sandboxes.list),
		plain("GET /sandboxes/{id}", apiKey, toWatch, sandboxes.get),
		plain("PATCH /sandboxes/{id}", apiKey, toUpdate, sandboxes.update),
		plain("DELETE /sandboxes/{id}", apiKey, toStop, noContent(all.Sandboxes.Delete)),
		plain("POST /sandboxes/{id}/pause", apiKey, toStop, noContent(all.Sandboxes.Pause)),
		plain("POST /sandboxes/{id}/resume", apiKey, toWake, sandboxes.resume),
		plain("POST /sandboxes/{id}/activate", apiKey, toWake, sandboxes.activate),
		plain("POST /sandboxes/{id}/restart", apiKey, toChange, sandboxes.restart),
		plain("POST /sandboxes/{id}/fork", apiKey, toChange, sandboxes.fork),
		plain("GET /sandboxes/{id}/usage", apiKey, toInspect, sandboxes.currentUsage),
		plain("GET /sandboxes/{id}/console", apiKey, toRead, sandboxes.console),
		plain("GET /sandboxes/{id}/files", apiKey, toWake, processes.listFiles),
		readable("GET /sandboxes/{id}/changes", apiKey, toWake, changes.list),
		plain("PUT /sandboxes/{id}/repo", apiKey, toWake, sandboxes.adoptRepo),

		plain("POST /sandboxes/{id}/snapshot", apiKey, toChange, snapshots.take),
		plain("POST /sandboxes/{id}/rollback", apiKey, toChange, snapshots.rollback),
		plain("GET /sandboxes/{id}/snapshots", apiKey, anywhere, snapshots.list),
		plain("GET /snapshots", apiKey, anywhere, snapshots.list),
		plain("GET /snapshots/{id}", apiKey, anywhere, snapshots.get),
		plain("PATCH /snapshots/{id}", apiKey, anywhere, snapshots.update),
		plain("DELETE /snapshots/{id}", apiKey, anywhere, noContent(all.Snapshots.Delete)),
		plain("POST /snapshots/{id}/fork", apiKey, toForkSnapshot, sandboxes.forkSnapshot),

		streamed("GET /sandboxes/{id}/export", apiKey, toChange, sendExport(all.Transfer.ExportSandbox)),
		streamed("GET /snapshots/{id}/export", apiKey, toExportSnapshot, sendExport(all.Transfer.ExportSnapshot)),
		upload("POST /sandboxes/import", apiKey, toImport, transfers.importSandbox),
		upload("POST /snapshots/import", apiKey, toImport, transfers.importSnapshot),

		plain("POST /sandboxes/{id}/processes", apiKey, toWake, processes.start),
		plain("GET /sandboxes/{id}/processes", apiKey, anywhere, processes.list),
		plain("GET /sandboxes/{id}/processes/{process}", apiKey, anywhere, processes.get),
		plain("DELETE /sandboxes/{id}/processes/{process}", apiKey, toRemoveProcess, processes.remove),
		plain("POST /sandboxes/{id}/processes/{process}/stop", apiKey, toStopProcess, processes.stop),
		plain("GET /sandboxes/{id}/processes/{process}/wait", apiKey, anywhere, processes.wait),
		plain("POST /sandboxes/{id}/processes/{process}/stdin", apiKey, toRunningProcess, processes.writeStdin),
		plain("POST /sandboxes/{id}/processes/{process}/signal", apiKey, toRunningProcess, processes.signal),
		streamed("GET /sandboxes/{id}/processes/{process}/logs", keyOrToken, toProcessLog, stream.ProcessLog(all.Processes)),

		plain("POST /sandboxes/{id}/runs", apiKey, toWake, runs.start),
		plain("GET /sandboxes/{id}/runs", apiKey, anywhere, runs.list),
		plain("GET /sandboxes/{id}/runs/{run}", apiKey, anywhere, runs.get),
		plain("GET /sandboxes/{id}/runs/{run}/wait", apiKey, anywhere, runs.wait),
		plain("POST /sandboxes/{id}/runs/{run}/cancel", apiKey, toCancelRun, runs.cancel),
		plain("POST /sandboxes/{id}/runs/{run}/continue", apiKey, toContinueRun, runs.continueRun),
		streamed("GET /sandboxes/{id}/runs/{run}/events", keyOrToken, toTranscript, stream.RunEvents(all.Runs)),

		plain("POST /sandboxes/{id}/tries", apiKey, toChange, tries.start),
		plain("GET /sandboxes/{id}/tries", apiKey, anywhere, tries.list),
		plain("GET /tries/{id}", apiKey, anywhere, tries.get),
		plain("GET /tries/{id}/wait", apiKey, anywhere, tries.wait),
		plain("POST /sandboxes/{id}/result", apiKey, toWake, tries.measure),
		plain("POST /sandboxes/{id}/keep", apiKey, anywhere, tries.keep),

		readable("GET /sandboxes/{id}/network", apiKey, toWatch, network.sandboxLog),
		plain("GET /sandboxes/{id}/network/proposal", apiKey, toWatch, network.propose),
		plain("POST /sandboxes/{id}/network/allow", apiKey, toChange, editRules(all.Policies.Allow)),
		plain("POST /sandboxes/{id}/network/deny", apiKey, toChange, editRules(all.Policies.Deny)),
		plain("POST /sandboxes/{id}/network/remove", apiKey, toChange, editRules(all.Policies.Remove)),
		plain("POST /sandboxes/{id}/network/lock", apiKey, toChange, editRules(all.Policies.Lock)),
		plain("POST /sandboxes/{id}/secrets", apiKey, toChange, network.bind),
		plain("DELETE /sandboxes/{id}/secrets/{variable}", apiKey, toChange, network.unbind),

		plain("GET /sandboxes/{id}/ports", apiKey, toInspect, ports.listeners),
		plain("GET /sandboxes/{id}/preview-ports", apiKey, anywhere, ports.list),
		plain("POST /sandboxes/{id}/preview-ports", apiKey, toReach, ports.publish),
		plain("DELETE /sandboxes/{id}/preview-ports/{port}", apiKey, toReach, ports.unpublish),
		plain("POST /sandboxes/{id}/preview-ports/{port}/token", apiKey, toReach, ports.token),
		plain("POST /sandboxes/{id}/preview-ports/{port}/token/rotate", apiKey, toReach, ports.rotateToken),
		plain("POST /sandboxes/{id}/address/rotate", apiKey, toReach, ports.rotateAddress),

		plain("POST /templates", apiKey, toCreateTemplate, templates.create),
		plain("GET /templates", apiKey, anywhere, templates.list),
		plain("GET /templates/{template}", apiKey, anywhere, templates.get),
		plain("DELETE /templates/{template}", apiKey, anywhere, templates.delete),
		plain("POST /templates/{template}/builds", apiKey, toRebuild, templates.rebuild),
		plain("GET /templates/{template}/builds", apiKey, anywhere, templates.listBuilds),
		plain("GET /templates/{template}/builds/{id}", apiKey, anywhere, templates.getBuild),
		plain("DELETE /templates/{template}/builds/{id}", apiKey, toCancelBuild, templates.cancelBuild),
		streamed("GET /templates/{template}/builds/{id}/logs", apiKey, toWatchBuild, stream.BuildLog(all.Templates)),
		readable("GET /templates/{template}/builds/{id}/network", apiKey, toWatchBuild, network.buildLog),
		streamed("GET /layers/{digest}", apiKey, toLayers, templates.hasLayer),
		streamed("PUT /layers/{digest}", apiKey, toLayers, templates.putLayer),

		plain("GET /providers", apiKey, anywhere, listProviders),
		plain("POST /secrets", apiKey, anywhere, secrets.create),
		plain("GET /secrets", apiKey, anywhere, secrets.list),
		plain("GET /secrets/{name}", apiKey, anywhere, secrets.get),
		plain("PATCH /secrets/{name}", apiKey, anywhere, secrets.update),
		plain("DELETE /secrets/{name}", apiKey, anywhere, secrets.revoke),
		plain("GET /secrets/{name}/audit", apiKey, anywhere, secrets.audit),
		plain("GET /secrets/{name}/sandboxes", apiKey, anywhere, secrets.users),

		plain("GET /activity", apiKey, anywhere, events.list),
		plain("GET /sandboxes/{id}/events", apiKey, anywhere, events.list),
		streamed("GET /events", apiKey, anywhere, events.follow),

		plain("POST /webhooks", apiKey, anywhere, webhooks.create),
		plain("GET /webhooks", apiKey, anywhere, webhooks.list),
		plain("GET /webhooks/{webhook}", apiKey, anywhere, webhooks.get),
		plain("DELETE /webhooks/{webhook}", apiKey, anywhere, webhooks.delete),
		plain("POST /webhooks/{webhook}/test", apiKey, anywhere, webhooks.test),
		plain("GET /webhooks/{webhook}/deliveries", apiKey, anywhere, webhooks.deliveries),
		plain("POST /webhooks/{webhook}/deliveries/{delivery}/resend", apiKey, anywhere, webhooks.resend),

		plain("GET /teams", apiKey, anywhere, teams.list),
		plain("POST /teams", apiKey, anywhere, teams.create),
		plain("PATCH /teams/{team}", apiKey, anywhere, teams.update),
		plain("DELETE /teams/{team}", apiKey, anywhere, teams.delete),
		plain("GET /teams/{team}/members", apiKey, anywhere, inTeam(teams.listMembers)),
		plain("PATCH /teams/{team}/members/{id}", apiKey, anywhere, inTeam(teams.updateMember)),
		plain("DELETE /teams/{team}/members/{id}", apiKey, anywhere, inTeam(noContent(all.Accounts.RemoveMember))),
		plain("GET /teams/{team}/invitations", apiKey, anywhere, inTeam(teams.listInvitations)),
		plain("POST /teams/{team}/invitations", apiKey, anywhere, inTeam(teams.invite)),
		plain("DELETE /teams/{team}/invitations/{id}", apiKey, anywhere, inTeam(noContent(all.Accounts.RevokeInvitation))),

		plain("GET /teams/{team}/keys", apiKey, anywhere, inTeam(keys.list)),
		plain("POST /teams/{team}/keys", apiKey, anywhere, inTeam(keys.create)),
		plain("GET /teams/{team}/keys/{id}", apiKey, anywhere, inTeam(keys.get)),
		plain("DELETE /teams/{team}/keys/{id}", apiKey, anywhere, inTeam(keys.revoke)),
		plain("POST /teams/{team}/keys/{id}/rotate", apiKey, anywhere, inTeam(keys.rotate)),
		plain("GET /sandboxes/{id}/shares", apiKey, anywhere, keys.listShares),
		plain("POST /sandboxes/{id}/shares", apiKey, anywhere, keys.share),
		plain("DELETE /sandboxes/{id}/shares/{key}", apiKey, anywhere, keys.unshare),

		// A drain of the host is of whichever machine the request reaches.
		plain("POST /drain", apiKey, anywhere, host.drain),
		plain("DELETE /drain", apiKey, anywhere, host.undrain),
		plain("GET /nodes", apiKey, anywhere, host.listNodes),
		plain("POST /nodes/{node}/drain", apiKey, toDrainNode, host.drainNode),
		plain("DELETE /nodes/{node}/drain", apiKey, anywhere, host.undrainNode),
		plain("POST /nodes/{node}/lost", apiKey, anywhere, host.declareLost),
	}
}
