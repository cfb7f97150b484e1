// Package ports owns the ports that sandboxes publish for previews, and lets visitors through them.
//
// A port has a version, which its tokens name. Raising the version kills the tokens, and cuts the connections.
// A sandbox's secret address, which opens all its ports, is kept as one more port, numbered core.AllPorts.
package ports

import (
	"cmp"
	"context"
	"slices"

	"emberbox/accounts/confine"
	"emberbox/core"
	"emberbox/db"
	"emberbox/history"
	"emberbox/internal/jobs"
	"emberbox/internal/keyed"
	"emberbox/sandbox"
	"emberbox/sandbox/tokens"
)

// Config is what a Service works with.
type Config struct {
	DB        *db.DB
	Feed      *history.Feed
	Jobs      *jobs.Runner
	Sandboxes *sandbox.Service
	Tokens    *tokens.Signer
}

// Service has one host's published ports.
type Service struct {
	config Config
	table  table
	// changing is held, for one sandbox, from reading a port until it has been stored and set. It is not the
	// sandbox's own lock, so that a port closes at once, even during a long pause.
	changing keyed.Locks
}

// New returns a service with the ports that this host's sandboxes have published.
func New(ctx context.Context, config Config) (*Service, error) {
	stored, err := config.DB.Ports.Published(ctx, config.Sandboxes.Node())
	if err != nil {
		return nil, err
	}
	s := &Service{config: config, table: table{bySandbox: map[string]map[int]published{}}}
	for _, port := range stored {
		s.table.set(port)
	}
	return s, nil
}

// lock waits without a bound of its own: a holder only makes a few calls to the database.
func (s *Service) lock(sandboxID string) (unlock func()) {
	unlock, _ = s.changing.Acquire(context.Background(), sandboxID) // only its context can fail it
	return unlock
}

// Forget closes the ports of a sandbox that has ended, or has left this host.
func (s *Service) Forget(sandboxID string) {
	unlock := s.lock(sandboxID)
	defer unlock()
	s.table.removeAll(sandboxID)
}

// TakeOver runs hand, which makes a sandbox this node's, and opens its ports here before anybody can change them.
// Hand must read the ports in the same commit.
func (s *Service) TakeOver(sandboxID string, hand func() ([]core.Port, error)) error {
	unlock := s.lock(sandboxID)
	defer unlock()
	ports, err := hand()
	if err != nil {
		return err
	}
	for _, port := range ports {
		s.table.set(port)
	}
	return nil
}

// List returns a sandbox's published ports. The caller has the sandbox from its service, and so may see them.
func (s *Service) List(ctx context.Context, sb core.Sandbox) ([]core.Port, error) {
	published, err := s.config.DB.Ports.Of(ctx, sb.ID)
	return slices.DeleteFunc(published, func(port core.Port) bool { return port.Number == core.AllPorts }), err
}

// portEdit edits a port, whose Access is empty unless it is published. It returns what it did, or "" for nothing.
type portEdit func(sb core.Sandbox, port *core.Port) (core.Action, error)

func (s *Service) change(ctx context.Context, actor core.Actor, id string, number int, edit portEdit) (core.Port, error) {
	if err := actor.Require(core.Member); err != nil {
		return core.Port{}, err
	}
	// Another team must not learn of the sandbox from having to wait for it.
	if _, err := s.config.Sandboxes.Get(ctx, actor, id); err != nil {
		return core.Port{}, err
	}
	unlock := s.lock(id)
	defer unlock()
	ctx = context.WithoutCancel(ctx)
	sb, err := s.config.Sandboxes.GetLocal(ctx, actor, id)
	if err != nil {
		return core.Port{}, err
	}
	port, err := s.current(ctx, sb, number)
	if err != nil {
		return port, err
	}
	action, err := edit(sb, &port)
	if err != nil || action == "" {
		return port, err
	}

	change := core.Edit{Sandbox: sb, By: actor}
	change.Record(action, "port", port.Name(), "access", string(port.Access))
	isPublished := port.Access != ""
	if err := s.config.DB.Ports.Save(ctx, &change, port, isPublished); err != nil {
		return port, err
	}
	if isPublished {
		s.table.set(port)
	} else {
		s.table.remove(id, number)
	}
	s.config.Feed.Announce(id)
	return port, nil
}

// current returns a port as it is. One that is not published remembers its version, so its old tokens stay dead.
func (s *Service) current(ctx context.Context, sb core.Sandbox, number int) (core.Port, error) {
	if found, ok := s.table.find(sb.ID, number); ok {
		return found.Port, nil
	}
	version, err := s.config.DB.Ports.Version(ctx, sb.ID, number)
	return core.Port{SandboxID: sb.ID, TeamID: sb.TeamID, Number: number, Version: version}, err
}

// Publish opens a port to previews, or changes one. A new access cuts its connections, and kills its tokens.
func (s *Service) Publish(ctx context.Context, actor core.Actor, id string, spec core.PortSpec) (core.Port, error) {
	if err := spec.Clean(); err != nil {
		return core.Port{}, err
	}
	return s.change(ctx, actor, id, spec.Number, func(sb core.Sandbox, port *core.Port) (core.Action, error) {
		before := *port
		if before.Access == "" && s.table.count(id) >= core.MaxPorts {
			return "", core.Errorf(core.BadRequest, "a sandbox may have %d ports published at most; unpublish one", core.MaxPorts)
		}
		switch {
		case spec.Access != nil:
			port.Access = *spec.Access
		case before.Access != "":
		case actor.Restricted:
			port.Access = core.PrivateAccess
		default:
			port.Access = sb.PreviewAccess
		}
		if spec.Wake != nil {
			port.Wake = *spec.Wake
		}
		if port.Access != before.Access {
			port.Version++
		}
		if *port == before {
			return "", nil
		}
		return core.DidPublishPort, confine.CheckAccess(actor, &port.Access)
	})
}

// Unpublish closes a port, if it is open, and cuts its connections.
func (s *Service) Unpublish(ctx context.Context, actor core.Actor, id string, number int) error {
	spec := core.PortSpec{Number: number}
	if err := spec.Clean(); err != nil {
		return err
	}
	_, err := s.change(ctx, actor, id, number, func(_ core.Sandbox, port *core.Port) (core.Action, error) {
		if port.Access == "" {
			return "", nil
		}
		port.Access = ""
		return core.DidUnpublishPort, nil
	})
	return err
}

// PrivatePort returns a port that takes tokens. With rotate it first kills the port's tokens, and cuts their connections.
func (s *Service) PrivatePort(ctx context.Context, actor core.Actor, id string, number int, rotate bool) (core.Port, error) {
	if number == core.AllPorts {
		return core.Port{}, core.CheckPort(number, 1)
	}
	return s.change(ctx, actor, id, number, func(_ core.Sandbox, port *core.Port) (core.Action, error) {
		switch {
		case port.Access == "":
			return "", core.Errorf(core.NotFound, "port %d is not published; publish it first", number)
		case port.Access == core.PublicAccess:
			return "", core.Errorf(core.Conflict, "port %d is public, and takes no token; publish it as private first", number)
		case !rotate:
			return "", nil
		}
		port.Version++
		return core.DidRotatePort, nil
	})
}

// Listeners returns what listens in a running sandbox, by port. It never wakes it, and does not count as using it.
func (s *Service) Listeners(ctx context.Context, actor core.Actor, id string) ([]core.Listener, error) {
	sb, err := s.config.Sandboxes.Get(ctx, actor, id)
	if err != nil {
		return nil, err
	}
	instance := s.config.Sandboxes.AwaitInstance(ctx, id)
	if !instance.IsOpen() {
		return nil, sandbox.WrongStatus(sb, "active")
	}
	listeners, err := instance.Guest().Listeners(ctx)
	slices.SortFunc(listeners, func(a, b core.Listener) int {
		return cmp.Or(cmp.Compare(a.Port, b.Port), cmp.Compare(a.Address, b.Address))
	})
	return slices.Compact(listeners), sandbox.Interrupted(err)
}
