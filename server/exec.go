package server

import (
	"bytes"
	"encoding/json"
	"net/http"
	"time"

	"emberbox/core"
	"emberbox/sandbox"
	"emberbox/server/api"
	"emberbox/vm/guest"
)

const (
	maxExecBody = 4 * core.MiB
	// keptOutput is what POST /exec returns of a command's output, unless
	// escaping would take the answer over maxResult, which clients refuse.
	keptOutput = 8 * core.MiB
	maxResult  = 10 * core.MiB

	httpTimeout = 30 * time.Second
	maxTimeout  = 366 * 24 * time.Hour
	// httpPatience is how long a call over HTTP waits for a paused sandbox to resume.
	httpPatience = 5 * time.Second
	// exitUnknown stands in an error's exit_code, because clients read a missing one as success.
	exitUnknown = -1
)

// prepare reads a request for a command. Its stdin is open only if interactive.
func prepare(session *sandbox.Session, body []byte, interactive bool) (*guest.Command, error) {
	var request api.Exec
	if err := Decode(body, &request); err != nil {
		return nil, err
	}
	command, err := CommandOf(request)
	if err != nil {
		return nil, err
	}
	if command.Stdin = interactive; command.Timeout == 0 && !interactive {
		command.Timeout = httpTimeout
	}
	return session.Prepare(command)
}

// CommandOf reads a request for a command. One without arguments is a shell script.
func CommandOf(request api.Exec) (core.Command, error) {
	if request.TimeoutS < 0 || request.TimeoutS > maxTimeout.Seconds() {
		return core.Command{}, core.Errorf(core.BadRequest, "timeout_s must be between 0 and %.0f, not %v", maxTimeout.Seconds(), request.TimeoutS)
	}
	command := core.Command{
		Argv: append([]string{request.Command}, request.Args...), Env: request.Env, Dir: request.WorkingDir, User: request.User,
		Timeout: time.Duration(request.TimeoutS * float64(time.Second)),
	}
	if len(request.Args) == 0 && request.Command != "" {
		command.Argv = []string{"/bin/sh", "-c", request.Command}
	}
	return command, nil
}

func prepareHTTP(w http.ResponseWriter, r *http.Request, session *sandbox.Session) (*guest.Command, error) {
	body, err := readBody(w, r, maxExecBody)
	if err != nil {
		return nil, err
	}
	return prepare(session, body, false)
}

// ending is the last message of a streamed command.
func ending(r *http.Request, exit core.Exit, err error) api.ExecEnd {
	end := api.ExecEnd{Timestamp: api.Time{Time: time.Now()}, Exit: exit, Finished: true}
	if err != nil {
		public := Explain(r.Context(), r.URL.Path, err)
		end.Exit, end.Error, end.ErrorCode = core.Exit{Code: exitUnknown}, public.Message, public.Code
	}
	return end
}

func execBuffered(w http.ResponseWriter, r *http.Request, session *sandbox.Session) error {
	command, err := prepareHTTP(w, r, session)
	if err != nil {
		return err
	}
	var output keptStreams
	exit, err := session.Run(r.Context(), command, output.take, httpPatience)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(output.result(exit))
	return nil
}

// keptStreams holds the start of a command's output.
type keptStreams struct {
	stdout, stderr []byte
	truncated      bool
}

func (k *keptStreams) take(stream core.Stream, data []byte) error {
	if room := keptOutput - len(k.stdout) - len(k.stderr); len(data) > room {
		data, k.truncated = data[:room], true
	}
	if stream == core.Stdout {
		k.stdout = append(k.stdout, data...)
	} else {
		k.stderr = append(k.stderr, data...)
	}
	return nil
}

func (k *keptStreams) result(exit core.Exit) []byte {
	for {
		result := api.ExecResult{Stdout: string(k.stdout), Stderr: string(k.stderr), Exit: exit, Truncated: k.truncated}
		if k.truncated {
			result.Stderr += "\n[emberbox: the rest of the output was cut; use /exec/stream to get all of it]\n"
		}
		var body bytes.Buffer
		encoder := json.NewEncoder(&body)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(result) // strings and numbers cannot fail
		if body.Len() <= maxResult {
			return body.Bytes()
		}
		share := 0.95 * maxResult / float64(body.Len())
		k.stdout, k.stderr = k.stdout[:int(float64(len(k.stdout))*share)], k.stderr[:int(float64(len(k.stderr))*share)]
		k.truncated = true
	}
}
