package core

import (
	"slices"
	"strings"
	"time"
)

// Stream names one of a command's streams.
type Stream byte

// The values are the guest protocol's, and the WebSocket protocol's too.
const (
	Stdin  Stream = 0
	Stdout Stream = 1
	Stderr Stream = 2
)

func (s Stream) String() string {
	return map[Stream]string{Stdin: "stdin", Stdout: "stdout", Stderr: "stderr"}[s]
}

// maxArgBytes is Linux's limit on one argument or variable, less its NUL.
const maxArgBytes = 128<<10 - 1

// Workspace is where commands start, unless their template says otherwise.
const Workspace = "/workspace"

// Command is a program to run in a guest.
type Command struct {
	Argv    []string          `json:"argv"`
	Env     map[string]string `json:"env,omitempty"`
	Dir     string            `json:"dir,omitempty"`     // default: the template's, else the layout's
	User    string            `json:"user,omitempty"`    // name, uid, name:group or uid:gid; default: the template's, else root
	Timeout time.Duration     `json:"timeout,omitempty"` // zero for none; paused time does not count
	Stdin   bool              `json:"stdin,omitempty"`   // false connects /dev/null
	// Checkout takes the place of the default directory, for as long as it exists.
	Checkout string `json:"checkout,omitempty"`
	// Layout takes the place of the one on the sandbox's disk.
	Layout Layout `json:"layout,omitempty"`
	// Linger lets what a durable process leaves in the background outlive it, as with any other command.
	Linger bool `json:"linger,omitempty"`
	// Terminal, if set, gives it a terminal of this size for all three streams.
	Terminal *Window `json:"terminal,omitempty"`
}

// Shell returns the command that runs a script, with arguments from $1 on.
func Shell(script string, args ...string) Command {
	return Command{Argv: append([]string{"/bin/sh", "-c", script, "sh"}, args...)}
}

// CommandLine shows a command as it was typed. A script is shown without the shell that runs it.
func CommandLine(argv []string) string {
	isScript := len(argv) >= 3 && argv[0] == "/bin/sh" && argv[1] == "-c"
	if isScript && (len(argv) == 3 || slices.Equal(argv, Shell(argv[2]).Argv)) {
		return argv[2]
	}
	return strings.Join(argv, " ")
}

// Window is the size of a terminal.
type Window struct {
	Cols uint16 `json:"cols"`
	Rows uint16 `json:"rows"`
}

// Check returns a BadRequest for a command that no guest could start.
func (c Command) Check() error {
	if len(c.Argv) == 0 || c.Argv[0] == "" {
		return Errorf(BadRequest, "command is required")
	}
	for _, arg := range slices.Concat(c.Argv, []string{c.Dir, c.User, c.Checkout}) {
		if strings.ContainsRune(arg, 0) {
			return Errorf(BadRequest, "a command cannot hold a NUL; send such data on stdin or as a file")
		}
		if len(arg) > maxArgBytes {
			return Errorf(BadRequest, "a command or argument may have %d bytes at most, not %d; upload it as a file",
				maxArgBytes, len(arg))
		}
	}
	return checkEnv("env", c.Env, mapLimits{keys: 1024, key: 256, value: maxArgBytes - 257, total: MiB})
}

// ExitTimedOut is the exit code of a command that ran out of time.
const ExitTimedOut = 124

// Exit is how a command ended. Death by signal n is code 128+n.
type Exit struct {
	Code      int  `json:"exit_code"`
	TimedOut  bool `json:"timed_out,omitempty"`
	OOMKilled bool `json:"oom_killed,omitempty"` // one of its processes was killed for memory
}
