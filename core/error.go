package core

import (
	"errors"
	"fmt"
)

// Code is the stable, machine-readable name of a failure.
type Code string

// The codes that clients see. The server maps each to one HTTP status.
const (
	BadRequest        Code = "bad_request"
	Unsupported       Code = "unsupported"
	Unauthorized      Code = "unauthorized"
	Forbidden         Code = "forbidden"
	NotFound          Code = "not_found"
	WrongMethod       Code = "method_not_allowed"
	Conflict          Code = "conflict"
	Gone              Code = "gone"
	TooLarge          Code = "too_large"
	RateLimited       Code = "rate_limited"
	TooManySandboxes  Code = "too_many_sandboxes"
	TooManySnapshots  Code = "too_many_snapshots"
	TooManyBuilds     Code = "too_many_builds"
	TooManyTemplates  Code = "too_many_templates"
	OverDiskQuota     Code = "disk_quota_exceeded"
	BuildFailed       Code = "build_failed"
	MissingCredential Code = "missing_credential"
	NoCapacity        Code = "capacity_unavailable"
	Draining          Code = "host_draining"
	NodeUnavailable   Code = "node_unavailable"
	DatabaseDown      Code = "database_unavailable"
	StoreDown         Code = "object_store_unavailable"
	NotReady          Code = "process_not_ready"
	StillPausing      Code = "sandbox_pausing"
	Interrupted       Code = "sandbox_interrupted"
	GuestUnresponsive Code = "guest_unresponsive"
	VMMStalled        Code = "vm_stalled"
	DiskDamaged       Code = "disk_damaged"
	Unavailable       Code = "sandbox_unavailable"
	RouteStale        Code = "sandbox_route_stale"
	StorageFull       Code = "sandbox_storage_full"
	FilesystemFault   Code = "sandbox_filesystem_error"
	ExecFailed        Code = "exec_failed"
	GitFailed         Code = "git_failed"
	Internal          Code = "internal_error"
)

// The codes that say why a run or a build ended. A create that needs a build may get a build's code.
const (
	Cancelled   Code = "cancelled"
	OverBudget  Code = "budget_exceeded"
	AgentFailed Code = "agent_failed"

	BadReference         Code = "bad_reference"
	PullFailed           Code = "image_pull_failed"
	WrongPlatform        Code = "unsupported_platform"
	ImageUnsafe          Code = "image_unsafe"
	ImageTooLarge        Code = "image_too_large"
	StepFailed           Code = "step_failed"
	BootFailed           Code = "boot_failed"
	SnapshotFailed       Code = "snapshot_failed"
	StartFailed          Code = "start_cmd_failed"
	ReadyFailed          Code = "ready_cmd_failed"
	BuildTimedOut        Code = "build_timed_out"
	InfrastructureFailed Code = "infrastructure_failed"
)

// Error is a failure whose message is safe to show to the caller.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	// Errno names the guest's system error behind a FilesystemFault, such as "EIO".
	Errno string `json:"errno,omitempty"`
	// wording is set if some reader gets another message than the API's.
	wording Phrase
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an *Error with a formatted message. An argument that is a Phrase, or an error with one in it,
// is worded for each Reader.
func Errorf(code Code, format string, args ...any) error {
	failure := &Error{Code: code, Message: fmt.Sprintf(format, args...)}
	wording := Phrase{API: failure.Message, CLI: sprintFor(CLIReader, format, args), Page: sprintFor(PageReader, format, args)}
	if wording.CLI != wording.API || wording.Page != wording.API {
		failure.wording = wording
	}
	return failure
}

// CodeOf returns the code in err's chain: "" for nil, Internal for an uncoded error.
func CodeOf(err error) Code {
	if err == nil {
		return ""
	}
	return Public(err).Code
}

// IsNotFound reports whether err's code is NotFound.
func IsNotFound(err error) bool { return CodeOf(err) == NotFound }

// Public returns what a caller may learn of err. An uncoded error may hold host
// paths, so it is replaced, and whoever shows the result must log the original.
func Public(err error) *Error {
	if coded, ok := errors.AsType[*Error](err); ok {
		return coded
	}
	return &Error{Code: Internal, Message: "the server failed; its log has the cause"}
}
