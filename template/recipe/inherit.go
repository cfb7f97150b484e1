package recipe

import (
	"context"
	"encoding/json"
	"io"
	"maps"

	"emberbox/core"
	"emberbox/vm/guest/wire"
)

// TakeDisksVariables adds to the defaults the variables that the disk has from an earlier template.
// A snapshot's row does not have those.
func (w *Workshop) TakeDisksVariables(ctx context.Context) error {
	file, err := w.guest.Open(ctx, wire.DefaultsFile)
	if core.IsNotFound(err) {
		return nil
	}
	if err != nil {
		return err
	}
	defer file.Close()
	var found core.Defaults
	// JSON may take six bytes for one.
	err = json.NewDecoder(io.LimitReader(file, 8*core.MaxDefaultsBytes)).Decode(&found)
	if err != nil || found.Bytes() > core.MaxDefaultsBytes {
		return core.Errorf(core.BuildFailed,
			"%s has been damaged in the snapshot; remove it in the sandbox, and take another snapshot", wire.DefaultsFile)
	}
	maps.Copy(w.Defaults.Env, found.Env)
	return nil
}
