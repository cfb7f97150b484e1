package core

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// Cause is why something happened to a sandbox.
type Cause string

// The causes.
const (
	ByRequest     Cause = "request"
	ByAutoPause   Cause = "timeout"
	ByDeadline    Cause = "deadline"
	ByIdle        Cause = "idle_timeout"
	ByAutoDelete  Cause = "auto_delete"
	ByMaxLifetime Cause = "max_lifetime"
	ByCheckpoint  Cause = "checkpoint"
	ByExpiry      Cause = "expiry"
	ByDrain       Cause = "drain"
	ByFullHost    Cause = "host_disk_full"
	ByCrash       Cause = "crash"
	ByServerStart Cause = "server_start"
	ByPreview     Cause = "preview"
	ByRunDone     Cause = "run_done"
	ByTryDone     Cause = "try_done"
	ByGuest       Cause = "guest"
	ByLostNode    Cause = "node_lost"
	ByHost        Cause = "host"
)

// Action is what happened to a sandbox, or in a team.
type Action string

// The actions.
const (
	DidCreate         Action = "created"
	DidPause          Action = "paused"
	DidResume         Action = "resumed"
	DidDelete         Action = "deleted"
	DidUpdate         Action = "updated"
	DidRestart        Action = "restarted"
	DidRollBack       Action = "rolled_back"
	DidExport         Action = "exported"
	DidImport         Action = "imported"
	DidCrash          Action = "crashed"
	DidGoSilent       Action = "guest_unresponsive"
	DidAnswerAgain    Action = "guest_responsive"
	DidBootFromDisk   Action = "booted_from_disk"
	DidMove           Action = "moved"
	DidRecover        Action = "recovered"
	DidStrand         Action = "stranded"
	DidSetAside       Action = "set_aside"
	DidSnapshot       Action = "snapshot_created"
	DidDeleteSnapshot Action = "snapshot_deleted"
	DidStartProcess   Action = "process_started"
	DidEndProcess     Action = "process_ended"
	DidOpenTerminal   Action = "terminal_opened"
	DidAttachTerminal Action = "terminal_attached"
	DidRunOutOfMemory Action = "killed_for_memory"
	DidChangeNetwork  Action = "network_changed"
	DidRefuseHost     Action = "network_refused"
	DidPublishPort    Action = "port_published"
	DidUnpublishPort  Action = "port_unpublished"
	DidRotatePort     Action = "port_tokens_rotated"
	DidShare          Action = "shared"
	DidUnshare        Action = "unshared"
	DidBindSecret     Action = "secret_bound"
	DidUnbindSecret   Action = "secret_unbound"
	DidCreateSecret   Action = "secret_created"
	DidRotateSecret   Action = "secret_rotated"
	DidRevokeSecret   Action = "secret_revoked"
	DidChooseSecret   Action = "secret_default_changed"
	DidChangeHeader   Action = "secret_header_changed"
	DidAskAgent       Action = "run_created"
	DidCancelRun      Action = "run_cancelled"
	DidEndRun         Action = "run_ended"
	DidAddRepo        Action = "repo_added"
	DidStartTry       Action = "try_started"
	DidEndTry         Action = "try_ended"

	DidCreateTemplate Action = "template_created"
	DidStartBuild     Action = "template_build_started"
	DidEndBuild       Action = "template_build_ended"
	DidDeleteTemplate Action = "template_deleted"

	DidCreateTeam       Action = "team_created"
	DidChangeTeam       Action = "team_changed"
	DidDeleteTeam       Action = "team_deleted"
	DidInvite           Action = "invitation_created"
	DidRevokeInvitation Action = "invitation_revoked"
	DidJoin             Action = "member_joined"
	DidChangeRole       Action = "member_role_changed"
	DidResetPassword    Action = "member_password_reset"
	DidRemoveMember     Action = "member_removed"
	DidCreateKey        Action = "key_created"
	DidRotateKey        Action = "key_rotated"
	DidLowerKey         Action = "key_role_lowered"
	DidRevokeKey        Action = "key_revoked"
	DidCreateWebhook    Action = "webhook_created"
	DidDisableWebhook   Action = "webhook_disabled"
	DidDeleteWebhook    Action = "webhook_deleted"

	DidSignIn         Action = "signed_in"
	DidFailSignIn     Action = "sign_in_failed"
	DidChangePassword Action = "password_changed"
	DidRefuseCall     Action = "call_refused"

	DidDrainNode   Action = "node_drained"
	DidUndrainNode Action = "node_undrained"
	DidLoseNode    Action = "node_lost"
)

// Actions lists every action that a history can have.
var Actions = []Action{
	DidCreate, DidPause, DidResume, DidDelete, DidUpdate, DidRestart, DidRollBack, DidExport, DidImport,
	DidCrash, DidGoSilent, DidAnswerAgain, DidBootFromDisk, DidMove, DidRecover, DidStrand, DidSetAside,
	DidSnapshot, DidDeleteSnapshot, DidStartProcess, DidEndProcess, DidOpenTerminal, DidAttachTerminal, DidRunOutOfMemory,
	DidChangeNetwork, DidRefuseHost, DidPublishPort, DidUnpublishPort, DidRotatePort, DidShare, DidUnshare,
	DidBindSecret, DidUnbindSecret, DidCreateSecret, DidRotateSecret, DidRevokeSecret, DidChooseSecret, DidChangeHeader,
	DidAskAgent, DidCancelRun, DidEndRun, DidAddRepo, DidStartTry, DidEndTry,
	DidCreateTemplate, DidStartBuild, DidEndBuild, DidDeleteTemplate,
	DidCreateTeam, DidChangeTeam, DidDeleteTeam,
	DidInvite, DidRevokeInvitation, DidJoin, DidChangeRole, DidResetPassword, DidRemoveMember,
	DidCreateKey, DidRotateKey, DidLowerKey, DidRevokeKey, DidCreateWebhook, DidDisableWebhook, DidDeleteWebhook,
	DidSignIn, DidFailSignIn, DidChangePassword, DidRefuseCall,
	DidDrainNode, DidUndrainNode, DidLoseNode,
}

// AccessCategory has the sign-ins and the refused calls. They tell where people are, so only admins may read them.
const AccessCategory = "access"

// Categories are Superserve's categories of events, "team" for accounts, and AccessCategory.
var Categories = []string{"sandbox", "template", "secret", "network", "team", AccessCategory}

// Category is one of Categories. Most actions' first word tells it.
func (a Action) Category() string {
	first, _, _ := strings.Cut(string(a), "_")
	switch {
	case a == DidSignIn, a == DidFailSignIn, a == DidChangePassword, a == DidRefuseCall:
		return AccessCategory
	case slices.Contains(Categories, first):
		return first
	case first == "member", first == "invitation", first == "key", first == "webhook", first == "node":
		return "team"
	}
	return "sandbox"
}

// Type is the action's name in webhooks, which begins with its category: sandbox.paused, or template.build_ended.
func (a Action) Type() string {
	category := a.Category()
	return category + "." + strings.TrimPrefix(string(a), category+"_")
}

// Event is one entry in a team's history. An event about its vault or its accounts has no sandbox.
type Event struct {
	ID          int64
	TeamID      string
	SandboxID   string
	SandboxName string
	Action      Action
	Cause       Cause
	// ActorID and ActorName name the key or the person that asked, if anybody did.
	ActorID, ActorName string
	Details            map[string]string
	Error              string // set if the action failed
	CreatedAt          time.Time
}

// MayRead reports whether the actor's role lets them see an event of their team.
func (a Actor) MayRead(e Event) bool {
	return a.Role.Includes(Admin) || e.Action.Category() != AccessCategory
}

// Doer is a key or a person that is named in a team's history.
type Doer struct {
	ID, Name string
	// Gone is set for a key that has been revoked, and for a person who is not in the team.
	Gone bool
}

// NewEvent returns an event of the actor's team, with details in name and value pairs.
func NewEvent(by Actor, action Action, details ...string) Event {
	event := Event{
		TeamID: by.TeamID, Action: action, Cause: cmp.Or(by.Cause, ByRequest), ActorID: by.ID(), ActorName: by.Name,
		Details: map[string]string{}, CreatedAt: time.Now(),
	}
	for i := 0; i+1 < len(details); i += 2 {
		if details[i+1] != "" {
			event.Details[details[i]] = details[i+1]
		}
	}
	return event
}

// Record notes an event, to be stored with the sandbox's next move.
func (e *Edit) Record(action Action, details ...string) *Event {
	event := NewEvent(e.By, action, details...)
	event.TeamID, event.SandboxID, event.SandboxName = e.TeamID, e.ID, e.Name
	e.Unsaved = append(e.Unsaved, event)
	return &e.Unsaved[len(e.Unsaved)-1]
}

// EventFilter selects a team's events. They come newest first, unless Ascending is set.
type EventFilter struct {
	Page
	Reach             Reach
	SandboxID         string
	Category          string
	ActorID           string
	AfterID, BeforeID int64
	Failed            *bool
	Query             string // part of the action, or of a name in it, in any letter case
	Start, End        time.Time
	Ascending         bool
	// HideAccess leaves out the events of AccessCategory.
	HideAccess bool
	// Matches, unless it is nil, is asked about each event that the other fields select. Only browsing heeds it.
	Matches func(Event) bool
}
