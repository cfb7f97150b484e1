package client

import "emberbox/server/api"

// Signal sends a signal, such as SIGINT, to the terminal's shell.
func (t *Terminal) Signal(name string) error {
	return t.sendJSON(api.Control{Type: api.ControlSignal, Name: name})
}
