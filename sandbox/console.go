package sandbox

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"emberbox/core"
	"emberbox/vm"
	"emberbox/vm/jail"
	"emberbox/vm/store"
)

func (s *Service) consolePath(id string) string {
	return s.store.Path(store.Logs, filepath.Join(id, "console"))
}

// withSavedConsole puts the console of a sandbox's earlier stints before the given one.
func (s *Service) withSavedConsole(id, latest string) (string, error) {
	saved, err := os.ReadFile(s.consolePath(id))
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	all := string(saved) + latest
	return all[max(len(all)-jail.ConsoleBytes, 0):], err
}

func (s *Service) saveConsole(machine *vm.Machine) {
	if latest := machine.Console(); latest != "" {
		all, err := s.withSavedConsole(machine.ID, latest)
		path := s.consolePath(machine.ID)
		logFailure(errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(all), 0o600)), "save a console", "sandbox", machine.ID)
	}
}

// Console returns the last of what a sandbox's kernel and VMM have printed. It never wakes it.
func (s *Service) Console(ctx context.Context, actor core.Actor, id string) (string, error) {
	if _, err := s.owned(ctx, actor, id); err != nil {
		return "", err
	}
	var latest string
	if st := s.currentStint(id); st != nil {
		latest = st.machine.Console()
	}
	return s.withSavedConsole(id, latest)
}
