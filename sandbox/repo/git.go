package repo

import (
	"bytes"
	"context"
	"io"
	"regexp"
	"strings"
	"time"

	"emberbox/core"
	"emberbox/internal/gitscript"
	"emberbox/sandbox"
	"emberbox/sandbox/process"
	"emberbox/vm/guest"
)

const (
	// scriptLimit bounds one script, which may clone or read a large repository.
	scriptLimit = 30 * time.Minute
	// maxAnswerBytes bounds what a script may print for the server to hold, which may be a list of files.
	maxAnswerBytes = 64 * core.MiB
	// complaintBytes is how much of a failed script's stderr its error quotes.
	complaintBytes = 1000
)

var userID = regexp.MustCompile(`^\d{1,10}:\d{1,10}$`)

// Shell runs scripts in one sandbox, as one user.
type Shell struct {
	instance *sandbox.Instance
	// user is empty for the template's own.
	user string
}

// ShellOfOwner returns a shell that runs as the owner of a directory. It is core.NotFound if there is no such directory.
func ShellOfOwner(ctx context.Context, instance *sandbox.Instance, dir string) (Shell, error) {
	owner, err := Shell{instance: instance, user: "0"}.askUser(ctx, gitscript.Owner, dir)
	if _, failed := AsFailure(err); failed {
		return Shell{}, core.Errorf(core.NotFound, "the sandbox has no directory %q", dir)
	}
	return Shell{instance: instance, user: owner}, err
}

func (s Shell) askUser(ctx context.Context, script string, args ...string) (string, error) {
	text, err := s.Ask(ctx, script, args...)
	user := strings.TrimSpace(text)
	if err == nil && !userID.MatchString(user) {
		return "", core.Errorf(core.Conflict, "the sandbox gave %.40q as a user's id; fix its stat and id programs", user)
	}
	return user, err
}

// Ask runs a script, with arguments from $1 on, and returns what it printed.
func (s Shell) Ask(ctx context.Context, script string, args ...string) (string, error) {
	return s.AskWithInput(ctx, nil, script, args...)
}

// AskWithInput is Ask for a script that reads stdin.
func (s Shell) AskWithInput(ctx context.Context, input []byte, script string, args ...string) (string, error) {
	var answer boundedAnswer
	err := s.run(ctx, input, &answer, core.Shell(script, args...))
	return answer.text.String(), err
}

// Stream is Ask for an answer of any length.
func (s Shell) Stream(ctx context.Context, w io.Writer, script string, args ...string) error {
	return s.run(ctx, nil, w, core.Shell(script, args...))
}

// run gives a *Failure for a script that does not exit with 0.
func (s Shell) run(ctx context.Context, input []byte, stdout io.Writer, spec core.Command) error {
	spec.User = s.user
	spec.Timeout = scriptLimit
	spec.Stdin = input != nil
	spec.Env = map[string]string{"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C"}
	command := guest.NewCommand(process.WithEnv(s.instance, spec))
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go feed(ctx, command, input)

	var stderr []byte
	exit, err := s.instance.Guest().Run(ctx, command, func(stream core.Stream, data []byte) error {
		if stream == core.Stdout {
			_, err := stdout.Write(data)
			return err
		}
		stderr = append(stderr, data...)
		stderr = stderr[max(len(stderr)-complaintBytes, 0):]
		return nil
	})
	if err != nil {
		s.kill(command)
		return sandbox.Interrupted(err)
	}
	if exit.Code != 0 {
		return newFailure(exit, stderr)
	}
	return nil
}

// feed gives up when the command has ended, which its exit then explains.
func feed(ctx context.Context, command *guest.Command, input []byte) {
	defer command.CloseStdin()
	for rest := bytes.NewBuffer(input); rest.Len() > 0; {
		if command.WriteStdin(ctx, rest.Next(64<<10)) != nil {
			return
		}
	}
}

// kill ends a script that nobody reads. If the guest cannot be reached, the script's timeout ends it.
func (s Shell) kill(command *guest.Command) {
	ctx, cancel := context.WithTimeout(s.instance.Context(), sandbox.GuestLimit)
	defer cancel()
	_ = s.instance.Guest().Kill(ctx, command)
}

type boundedAnswer struct{ text strings.Builder }

func (a *boundedAnswer) Write(data []byte) (int, error) {
	if a.text.Len()+len(data) > maxAnswerBytes {
		return 0, core.Errorf(core.TooLarge,
			"git listed over %d MiB of paths; compare a smaller directory", maxAnswerBytes/core.MiB)
	}
	return a.text.Write(data)
}
