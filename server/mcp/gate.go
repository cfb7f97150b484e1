package mcp

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"emberbox/accounts"
	"emberbox/core"
	"emberbox/fleet/route"
	"emberbox/server/api"
	"emberbox/server/edge"
	"emberbox/services"
)

// gate authenticates a request to /mcp and has it routed, before the SDK's transport serves it.
type gate struct {
	*services.All
	config    Config
	router    route.Router
	transport http.Handler
}

// admission is what the gate passes to a tool, through the request's context.
type admission struct {
	pass *accounts.Pass
	// unrouted is why the call could not be brought to its node, if it could not. The tool then only reports that.
	unrouted error
}

type admissionKey struct{}

func (g gate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if err := g.serve(w, r); err != nil {
		if core.CodeOf(err) == core.Unauthorized {
			w.Header().Set("WWW-Authenticate", `Bearer realm="emberbox"`)
		}
		edge.WriteError(w, r, err)
	}
}

// serve has written nothing if it returns an error.
func (g gate) serve(w http.ResponseWriter, r *http.Request) error {
	connecting := accounts.Call{Via: accounts.ViaMCP, From: edge.ClientAddress(r, g.config.Site.BehindProxy)}
	caller, err := g.admit(r)
	if err != nil {
		g.Accounts.NoteRefusal(r.Context(), connecting, err)
		return err
	}
	defer caller.Close()
	// A body that is too long or breaks off is passed on as it is, and the transport refuses it.
	message, _ := io.ReadAll(io.LimitReader(r.Body, MaxBody+1))
	unread := func() *http.Request { return edge.WithBody(r, io.MultiReader(bytes.NewReader(message), r.Body)) }
	if err := g.refuseBatch(message); err != nil {
		return err
	}
	model, err := g.admitModel(caller, r.URL.RawQuery)
	if err != nil {
		connecting.Actor = caller.Actor
		g.Accounts.NoteRefusal(r.Context(), connecting, err)
		return err
	}
	defer model.Close()

	answer := func(unrouted error) {
		ctx := context.WithValue(r.Context(), admissionKey{}, admission{pass: model, unrouted: unrouted})
		g.transport.ServeHTTP(w, unread().WithContext(ctx))
	}
	err = g.router.Serve(w, unread(), model.Actor, g.newCall(model).targetOf(message), func() error {
		answer(nil)
		return nil
	})
	if err != nil {
		answer(err)
	}
	return nil
}

func (g gate) newCall(pass *accounts.Pass) call {
	return call{All: g.All, site: g.config.Site, ctx: pass.Context, actor: pass.Actor}
}

// callTool is the handler of every tool.
func (g gate) callTool(ctx context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
	// The SDK passes on the values of a request's context, but not its end.
	admitted := ctx.Value(admissionKey{}).(admission)
	t := allTools[request.Params.Name]
	c := g.newCall(admitted.pass)
	if admitted.unrouted != nil {
		return t.fail(c, admitted.unrouted), nil //nolint:nilerr // The model gets the failure as the tool's result.
	}
	return t.answer(c, request.Params.Arguments), nil
}

// refuseBatch keeps a fleet from taking several calls in one request. A request is
// sent on whole, and its calls might belong to different nodes.
func (g gate) refuseBatch(message []byte) error {
	if g.Cluster.InFleet() && len(message) > 0 && !bytes.HasPrefix(bytes.TrimSpace(message), []byte("{")) {
		return core.Errorf(core.Unsupported,
			"a fleet takes one JSON-RPC message in a request, and no batch; send them one by one")
	}
	return nil
}

func (g gate) admit(r *http.Request) (*accounts.Pass, error) {
	if origin := r.Header.Get("Origin"); origin != "" && !strings.EqualFold(origin, g.config.Dashboard) {
		return nil, core.Errorf(core.Forbidden,
			"pages of %.200q may not call /mcp; call it from a program, which sends no Origin", origin)
	}
	scheme, bearer, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		bearer = ""
	}
	key := cmp.Or(r.Header.Get(api.KeyHeader), strings.TrimSpace(bearer))
	if key == "" {
		return nil, core.Errorf(core.Unauthorized, "send an API key as Authorization: Bearer KEY, or in the X-API-Key header")
	}
	return g.Accounts.AdmitKey(r.Context(), key)
}
