package accounts

import (
	"cmp"
	"context"
	"errors"

	"emberbox/core"
)

// The front ends that a call can come through.
const (
	ViaAPI       = "api"
	ViaDashboard = "dashboard"
	ViaMCP       = "mcp"
	ViaE2B       = "e2b"
)

// The reasons for a refusal, as events have them.
const (
	wrongPassword = "wrong_password"
	lockedOut     = "locked_out"
	wrongRole     = "role"
	notFirstTeam  = "not_first_team"
	restricted    = "restricted"
	notShared     = "not_shared"
	keyRevoked    = "key_revoked"
	keyRotated    = "key_rotated"
	keyExpired    = "key_expired"
)

// explanations are the errors of those events. The error that the caller got may quote what they sent, so it is not kept.
var explanations = map[string]string{
	wrongPassword: "the password was wrong",
	lockedOut:     "locked out after too many wrong passwords",
	wrongRole:     "their role in this team does not allow it",
	notFirstTeam:  "only the host's first team may do that",
	restricted:    "the key is restricted, and may not do that",
	notShared:     "the sandbox is not shared with this restricted key",
	keyRevoked:    "the key has been revoked",
	keyRotated:    "the key has been rotated, and this was its old value",
	keyExpired:    "the key has expired",
}

// Call is what a front end knows of a call that has failed.
type Call struct {
	// Actor is empty if the caller was not let in.
	Actor core.Actor
	Via   string
	// Name is a route's pattern or a tool's name, and never the caller's own text.
	Name string
	// SubjectID may be any text. It is kept only if it is the id of one of the team's sandboxes.
	SubjectID string
	// From is the caller's block of addresses. It is kept only for a caller who was not let in,
	// because any other may have come by way of another node.
	From string
}

// refusal is an error that knows more than the caller is told.
type refusal struct {
	error
	caller    core.Actor
	reason    string
	sandboxID string
}

func (r *refusal) Unwrap() error { return r.error }

// NoteRefusal gives a call a line in the audit log, if it failed for its caller's role or team, for a key's restriction,
// or because its key has ended. It ignores every other error, and keys that this server has never known.
func (s *Service) NoteRefusal(ctx context.Context, call Call, err error) {
	refused := refusalOf(call.Actor, err)
	if refused == nil {
		return
	}
	caller := refused.caller
	event := core.NewEvent(caller, core.DidRefuseCall, "reason", refused.reason, "via", call.Via, "call", call.Name)
	event.Error = explanations[refused.reason]
	if call.Actor.ID() != "" {
		event.Details["role"] = string(caller.Role)
	} else if from := plainAddress(call.From); from != "" {
		event.Details["from"] = from
	}
	if id := cmp.Or(refused.sandboxID, call.SubjectID); id != "" {
		if sb, err := s.db.Sandboxes.Get(context.WithoutCancel(ctx), caller.TeamID, id); err == nil {
			event.SandboxID = sb.ID
			event.SandboxName = sb.Name
		}
	}
	// A key that asks for a sandbox that is not there has been kept from nothing.
	if refused.reason == notShared && event.SandboxID == "" {
		return
	}
	s.access.saveLater(event)
}

// refusalOf returns who was refused by an error and why, or nil if it is no refusal of somebody known.
func refusalOf(actor core.Actor, err error) *refusal {
	if known, ok := errors.AsType[*refusal](err); ok {
		return known
	}
	switch {
	case core.CodeOf(err) != core.Forbidden, actor.ID() == "":
		return nil
	case actor.Restricted:
		return &refusal{error: err, caller: actor, reason: restricted}
	}
	return &refusal{error: err, caller: actor, reason: wrongRole}
}

// blameKey adds to the error for an unknown key whose key it once was, if it was anybody's.
func (s *Service) blameKey(ctx context.Context, hash string, unknown error) error {
	ended, err := s.db.EndedKeys.ByHash(ctx, hash)
	if err != nil {
		return unknown
	}
	return &refusal{error: unknown, caller: ended.Key.Actor(), reason: ended.Reason}
}

// blameGrant is blameKey for a token, which has ended with the key that it was issued to.
func (s *Service) blameGrant(ctx context.Context, grant string, unknown error) error {
	for _, reason := range []string{keyRevoked, keyRotated} {
		if ended, err := s.db.EndedKeys.ByID(ctx, core.Grantee(grant), reason); err == nil {
			return &refusal{error: unknown, caller: ended.Key.Actor(), reason: reason}
		}
	}
	return unknown
}
