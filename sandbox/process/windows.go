package process

import (
	"slices"
	"sync"

	"emberbox/core"
)

// windows knows the size of each connection to each terminal. A terminal has the size that was given last
// by a connection that is still open. The zero value is ready.
type windows struct {
	mu sync.Mutex
	// open has each terminal's connections, by its terminalKey, in the order in which they last gave a size.
	open map[string][]sized
}

type sized struct {
	connection *Terminal
	window     core.Window
}

// set notes the size that a connection has given, unless the connection has closed meanwhile.
func (w *windows) set(t *Terminal, window core.Window) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if t.life.Err() != nil {
		return
	}
	if w.open == nil {
		w.open = map[string][]sized{}
	}
	w.open[terminalKey(t.process)] = append(w.others(t), sized{t, window})
}

// drop forgets a connection.
func (w *windows) drop(t *Terminal) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if others := w.others(t); len(others) > 0 {
		w.open[terminalKey(t.process)] = others
	} else {
		delete(w.open, terminalKey(t.process))
	}
}

// others returns the other connections to a connection's terminal. The caller holds mu.
func (w *windows) others(t *Terminal) []sized {
	return slices.DeleteFunc(slices.Clone(w.open[terminalKey(t.process)]), func(s sized) bool { return s.connection == t })
}

// latest returns the connection whose size a terminal should have, if it has any connection.
func (w *windows) latest(p core.Process) (_ sized, ok bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	all := w.open[terminalKey(p)]
	if len(all) == 0 {
		return sized{}, false
	}
	return all[len(all)-1], true
}
