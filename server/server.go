// Package server is the HTTP face of the sandbox service.
//
// One net/http handler takes every request. It keeps the data plane, whose
// streams, uploads and WebSockets need net/http, and hands the JSON control plane
// to Fiber. Handlers decode, call the service and render; openapi.yaml describes them.
// The streams that it exports check no origin and no caller: the dashboard serves them again, behind its own checks.
package server

import (
	_ "embed"
	"net/http"

	"github.com/gofiber/fiber/v2"

	"emberbox/accounts"
	"emberbox/core"
	"emberbox/preview"
	"emberbox/sandbox"
	"emberbox/server/api"
)

// OpenAPI is the description of every route.
//
//go:embed openapi.yaml
var OpenAPI []byte

// Config is what the API tells of the server itself.
type Config struct {
	Health api.Health
	Site   preview.Site
	// CA is the certificate of the local authority, if that signs previews.
	CA []byte
	// Dashboard is the origin that invitations lead to.
	Dashboard string
}

type server struct {
	Config
	service  *sandbox.Service
	accounts *accounts.Service
}

// New returns the handler of the whole API.
func New(service *sandbox.Service, people *accounts.Service, config Config) http.Handler {
	s := &server{Config: config, service: service, accounts: people}
	mux := http.NewServeMux()
	for pattern, handler := range s.streams() {
		mux.Handle(pattern, handler)
	}
	mux.Handle("/", withBareSlashes(Bridge(s.controlPlane())))
	return mux
}

// streams are the routes that net/http keeps.
func (s *server) streams() map[string]http.Handler {
	return map[string]http.Handler{
		"/exec":         s.dataPlane(routes{"POST": execBuffered}),
		"/exec/stream":  s.dataPlane(routes{"POST": execStream}),
		"/exec/connect": s.dataPlane(routes{"GET": execSocket}),
		"/terminal":     s.dataPlane(routes{"GET": Terminal}),
		"/forward":      s.dataPlane(routes{"GET": forwardPort}),
		"/files":        s.dataPlane(routes{"GET": ReadFile, "POST": WriteFile, "DELETE": removeFile}),

		"GET /sandboxes/{id}/processes/{process}/logs":  s.streamed(Logs(s.service), true),
		"GET /sandboxes/{id}/changes":                   s.streamed(s.changes, false),
		"GET /sandboxes/{id}/network":                   s.streamed(s.networkLog, false),
		"GET /sandboxes/{id}/runs/{run}/events":         s.streamed(RunEvents(s.service), true),
		"GET /templates/{template}/builds/{id}/logs":    s.streamed(BuildLog(s.service), false),
		"GET /templates/{template}/builds/{id}/network": s.streamed(s.buildNetworkLog, false),
		"GET /layers/{digest}":                          s.streamed(s.hasLayer, false),
		"PUT /layers/{digest}":                          s.streamed(s.putLayer, false),
		"GET /sandboxes/{id}/export":                    s.streamed(sendExport(s.service.ExportSandbox), false),
		"GET /snapshots/{id}/export":                    s.streamed(sendExport(s.service.ExportSnapshot), false),
		"POST /sandboxes/import":                        s.streamed(s.importSandbox, false),
		"POST /snapshots/import":                        s.streamed(s.importSnapshot, false),
		"GET /events":                                   s.streamed(s.followEvents, false),
	}
}

func (s *server) controlPlane() *fiber.App {
	// Without Immutable, a string kept from one request changes with the next.
	app := fiber.New(fiber.Config{Immutable: true, ErrorHandler: renderFiberError})
	app.Get("/health", func(c *fiber.Ctx) error { return c.JSON(s.Health) })
	app.Get("/ready", func(c *fiber.Ctx) error {
		if err := s.service.Ready(Request(c).Context()); err != nil {
			return err
		}
		return c.JSON(s.Health)
	})
	app.Get("/ca.crt", func(c *fiber.Ctx) error {
		if s.CA == nil {
			return core.Errorf(core.NotFound, "this server's certificates are not from its local authority, so there is nothing more to trust")
		}
		c.Set(fiber.HeaderContentType, "application/x-pem-file")
		return c.Send(s.CA)
	})
	app.Get("/openapi.yaml", func(c *fiber.Ctx) error {
		c.Set(fiber.HeaderContentType, "application/yaml")
		return c.Send(OpenAPI)
	})

	app.Post("/sandboxes", s.control(s.createSandbox))
	app.Get("/sandboxes", s.control(s.listSandboxes))
	app.Get("/sandboxes/:id", s.control(s.getSandbox))
	app.Patch("/sandboxes/:id", s.control(s.updateSandbox))
	app.Delete("/sandboxes/:id", s.control(noContent(s.service.Delete)))
	app.Post("/sandboxes/:id/pause", s.control(noContent(s.service.Pause)))
	app.Post("/sandboxes/:id/resume", s.control(s.wake(s.service.Resume)))
	app.Post("/sandboxes/:id/activate", s.control(s.wake(s.service.Activate)))
	app.Post("/sandboxes/:id/fork", s.control(s.fork(s.service.Fork)))
	app.Get("/sandboxes/:id/files", s.control(s.listFiles))
	app.Post("/sandboxes/:id/snapshot", s.control(s.takeSnapshot))
	app.Get("/sandboxes/:id/snapshots", s.control(s.listSnapshots))
	app.Post("/sandboxes/:id/restart", s.control(s.restart))
	app.Post("/sandboxes/:id/rollback", s.control(s.rollback))
	app.Get("/sandboxes/:id/events", s.control(s.listEvents))
	app.Get("/sandboxes/:id/usage", s.control(s.usage))
	app.Get("/sandboxes/:id/console", s.control(s.console))

	app.Post("/sandboxes/:id/processes", s.control(s.startProcess))
	app.Get("/sandboxes/:id/processes", s.control(s.listProcesses))
	app.Get("/sandboxes/:id/processes/:process", s.control(onProcess(s.service.Process)))
	app.Delete("/sandboxes/:id/processes/:process", s.control(s.removeProcess))
	app.Post("/sandboxes/:id/processes/:process/stop", s.control(onProcess(s.service.StopProcess)))
	app.Get("/sandboxes/:id/processes/:process/wait", s.control(s.waitProcess))
	app.Post("/sandboxes/:id/processes/:process/stdin", s.control(s.writeStdin))
	app.Post("/sandboxes/:id/processes/:process/signal", s.control(s.signalProcess))

	app.Post("/sandboxes/:id/runs", s.control(s.startRun))
	app.Get("/sandboxes/:id/runs", s.control(s.listRuns))
	app.Get("/sandboxes/:id/runs/:run", s.control(onRun(http.StatusOK, s.service.Run)))
	app.Get("/sandboxes/:id/runs/:run/wait", s.control(s.waitRun))
	app.Post("/sandboxes/:id/runs/:run/cancel", s.control(onRun(http.StatusOK, s.service.CancelRun)))
	app.Post("/sandboxes/:id/runs/:run/continue", s.control(onRun(http.StatusCreated, s.service.ContinueRun)))

	app.Post("/templates", s.control(s.createTemplate))
	app.Get("/templates", s.control(s.listTemplates))
	app.Get("/templates/:template", s.control(s.getTemplate))
	app.Delete("/templates/:template", s.control(s.deleteTemplate))
	app.Post("/templates/:template/builds", s.control(s.rebuild))
	app.Get("/templates/:template/builds", s.control(s.listBuilds))
	app.Get("/templates/:template/builds/:id", s.control(s.getBuild))
	app.Delete("/templates/:template/builds/:id", s.control(s.cancelBuild))

	app.Post("/sandboxes/:id/network/allow", s.control(editNetwork(s.service.Allow)))
	app.Post("/sandboxes/:id/network/deny", s.control(editNetwork(s.service.Deny)))
	app.Post("/sandboxes/:id/secrets", s.control(s.bind))
	app.Delete("/sandboxes/:id/secrets/:variable", s.control(s.unbind))

	app.Get("/sandboxes/:id/ports", s.control(s.listListeners))
	app.Get("/sandboxes/:id/preview-ports", s.control(s.listPorts))
	app.Post("/sandboxes/:id/preview-ports", s.control(s.publish))
	app.Delete("/sandboxes/:id/preview-ports/:port", s.control(s.unpublish))
	app.Post("/sandboxes/:id/preview-ports/:port/token", s.control(s.previewToken(false)))
	app.Post("/sandboxes/:id/preview-ports/:port/token/rotate", s.control(s.previewToken(true)))

	app.Get("/providers", s.control(listProviders))
	app.Post("/secrets", s.control(s.createSecret))
	app.Get("/secrets", s.control(s.listSecrets))
	app.Get("/secrets/:name", s.control(s.getSecret))
	app.Patch("/secrets/:name", s.control(s.updateSecret))
	app.Delete("/secrets/:name", s.control(s.revokeSecret))
	app.Get("/secrets/:name/audit", s.control(s.secretAudit))
	app.Get("/secrets/:name/sandboxes", s.control(s.secretUsers))

	app.Get("/teams", s.control(s.listTeams))
	app.Post("/teams", s.control(s.createTeam))
	app.Patch("/teams/:team", s.control(s.updateTeam))
	app.Get("/teams/:team/members", s.control(inTeam(s.listMembers)))
	app.Patch("/teams/:team/members/:id", s.control(inTeam(s.updateMember)))
	app.Delete("/teams/:team/members/:id", s.control(inTeam(noContent(s.accounts.RemoveMember))))
	app.Get("/teams/:team/invitations", s.control(inTeam(s.listInvitations)))
	app.Post("/teams/:team/invitations", s.control(inTeam(s.invite)))
	app.Delete("/teams/:team/invitations/:id", s.control(inTeam(noContent(s.accounts.RevokeInvitation))))
	app.Get("/teams/:team/keys", s.control(inTeam(s.listKeys)))
	app.Post("/teams/:team/keys", s.control(inTeam(s.createKey)))
	app.Delete("/teams/:team/keys/:id", s.control(inTeam(s.revokeKey)))
	app.Get("/teams/:team/keys/:id", s.control(inTeam(s.getKey)))
	app.Post("/teams/:team/keys/:id/rotate", s.control(inTeam(s.rotateKey)))
	app.Get("/sandboxes/:id/shares", s.control(s.listShares))
	app.Post("/sandboxes/:id/shares", s.control(s.share))
	app.Delete("/sandboxes/:id/shares/:key", s.control(s.unshare))

	app.Get("/activity", s.control(s.listEvents))
	app.Post("/drain", s.control(s.drain))
	app.Delete("/drain", s.control(s.undrain))
	app.Get("/nodes", s.control(s.listNodes))
	app.Post("/nodes/:node/drain", s.control(s.drainNode))
	app.Delete("/nodes/:node/drain", s.control(s.undrainNode))
	app.Post("/nodes/:node/lost", s.control(s.declareLost))

	app.Get("/snapshots", s.control(s.listSnapshots))
	app.Get("/snapshots/:id", s.control(s.getSnapshot))
	app.Patch("/snapshots/:id", s.control(s.updateSnapshot))
	app.Delete("/snapshots/:id", s.control(noContent(s.service.DeleteSnapshot)))
	app.Post("/snapshots/:id/fork", s.control(s.fork(s.service.ForkSnapshot)))
	return app
}
