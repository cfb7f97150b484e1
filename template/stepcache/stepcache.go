// Package stepcache keeps a template's disk as it was after each step, so that a later build can go on from there.
//
// Such a disk, with the defaults that the steps had set, is a stage. Its name is a hash of all that went into it, so
// a name that is there can be used. Stages share their blocks with each other and with the template.
package stepcache

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"emberbox/core"
	"emberbox/sandbox/files"
	"emberbox/vm/store"
)

const defaultsFile = "defaults.json"

// Name returns the name of the stage that is made of some inputs, which are values that JSON can hold.
func Name(inputs ...any) string {
	text, _ := json.Marshal(inputs)
	return fmt.Sprintf("%.16x", sha256.Sum256(text))
}

// Cache is one host's stages.
type Cache struct{ Store files.Store }

// Stage is a disk in the cache, and its defaults.
type Stage struct {
	Disk     string
	Defaults core.Defaults
}

// Last returns the last of some stages that the cache has, and its index, which is -1 if the cache has none.
// It counts as a use of them all, since the next build may differ at any step.
func (c Cache) Last(names []string) (last Stage, index int) {
	index = -1
	for i, name := range names {
		if stage, ok := c.get(name); ok {
			last = stage
			index = i
		}
	}
	return last, index
}

func (c Cache) get(name string) (stage Stage, ok bool) {
	if !c.Store.Touch(store.Stages, name) {
		return stage, false
	}
	dir := c.Store.Path(store.Stages, name)
	stage.Disk = filepath.Join(dir, store.DiskFile)
	text, err := os.ReadFile(filepath.Join(dir, defaultsFile))
	return stage, err == nil && json.Unmarshal(text, &stage.Defaults) == nil
}

// Put stores a clone of a stage's disk, in place of any stage of that name.
func (c Cache) Put(name string, stage Stage) error {
	c.Store.Discard(store.Stages, name)
	return c.Store.Put(store.Stages, name, func(dir string) error {
		if err := os.Mkdir(dir, 0o700); err != nil {
			return err
		}
		if err := store.Clone(stage.Disk, filepath.Join(dir, store.DiskFile), store.ReadOnly); err != nil {
			return err
		}
		return store.CreateJSON(filepath.Join(dir, defaultsFile), store.ReadOnly, stage.Defaults)
	})
}
