package devrepo

import (
	"fmt"
	"io"
	"net/http"
	"time"

	"emberbox/cmd/internal/cli/command"
	"emberbox/cmd/internal/client"
	"emberbox/core"
	"emberbox/internal/runes"
	"emberbox/server/api"
	"emberbox/template/devcontainer"
)

// commandLimit bounds each create command.
const commandLimit = time.Hour

// SetUp runs the create commands in a sandbox that has its checkout, starts the start command, and publishes the ports.
func (p *Plan) SetUp(in command.Invocation, sb api.Sandbox) error {
	session, err := in.Enter(in.Ctx, sb.ID)
	if err != nil {
		return err
	}
	for _, next := range p.Create {
		in.Note("%s: Running %s", sb.Name, next.Name)
		if err := p.run(in, session, next); err != nil {
			return err
		}
	}
	path := "/sandboxes/" + sb.ID
	if p.Start != "" {
		start := api.StartProcess{
			Exec: api.Exec{Command: p.Start, WorkingDir: p.Folder}, Name: "start", Restart: string(core.RestartOnFailure),
		}
		if err := in.Call(in.Ctx, http.MethodPost, path+"/processes", start, nil); err != nil {
			return err
		}
		in.Note("%s: Started postStartCommand. For its output: emberbox logs %s start", sb.Name, command.RefOf(in, sb))
	}
	for _, port := range p.Ports {
		spec := core.PortSpec{Number: port, Access: new(core.PrivateAccess)}
		if err := in.Call(in.Ctx, http.MethodPost, path+"/preview-ports", spec, nil); err != nil {
			return err
		}
		in.Note("%s: Published port %d. For a link: emberbox preview %s %[2]d", sb.Name, port, command.RefOf(in, sb))
	}
	return nil
}

func (p *Plan) run(in command.Invocation, session client.Session, c devcontainer.Command) error {
	output := &plainWriter{to: in.Stderr}
	request := api.Exec{Command: c.Script, WorkingDir: p.Folder, TimeoutS: commandLimit.Seconds()}
	exit, err := session.Exec(in.Ctx, request, client.Streams{Stdout: output, Stderr: output})
	if output.midLine {
		in.Note("")
	}
	switch {
	case err != nil:
		return fmt.Errorf("%s: %w", c.Name, err)
	case exit.Code == 0:
		return nil
	case exit.TimedOut:
		return fmt.Errorf("%s did not end within an hour; start a server in postStartCommand instead", c.Name)
	case exit.OOMKilled:
		return fmt.Errorf("%s ran out of memory; give the sandbox more with --memory", c.Name)
	}
	return fmt.Errorf("%s exited with code %d", c.Name, exit.Code)
}

// plainWriter passes on output that cannot steer a terminal.
type plainWriter struct {
	to      io.Writer
	partial runes.Joiner
	midLine bool
}

func (w *plainWriter) Write(data []byte) (int, error) {
	text := command.Plain(w.partial.Add(data))
	if text != "" {
		w.midLine = text[len(text)-1] != '\n'
	}
	_, err := io.WriteString(w.to, text)
	return len(data), err
}
