package vm

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"

	"emberbox/vm/jail"
	"emberbox/vm/store"
)

// StopAll ends the VMs that a server left running from a store, saving nothing, and removes their jails and cgroups.
func StopAll(s *store.Store) error {
	h, err := NewHost(Config{Store: s})
	if err != nil {
		return err
	}
	ids, err := s.Names(store.Machines)
	for _, id := range ids {
		var r record
		// Without a whole record there is no process.
		if text, _ := os.ReadFile(filepath.Join(s.Path(store.Machines, id), recordFile)); json.Unmarshal(text, &r) == nil {
			if process, err := jail.Adopt(r.Process); err == nil {
				process.Kill()
			} else if !errors.Is(err, jail.ErrGone) {
				return err
			}
		}
		err = errors.Join(err, h.newMachine(id, r).Stop())
	}
	return errors.Join(err, h.Close())
}
