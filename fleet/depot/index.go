package depot

import (
	"context"
	"encoding/json"
	"io/fs"
	"path"

	"emberbox/core"
)

const (
	format     = 1
	pieceBytes = core.MiB
	indexName  = "index"
)

type index struct {
	Format int `json:"format"`
	// Parts has the files of each, which is one file or a tree.
	Parts map[string][]file `json:"parts"`
}

type file struct {
	// Name is relative to its part, and "." for a part that is one file.
	Name   string      `json:"name"`
	Mode   fs.FileMode `json:"mode"`
	Size   int64       `json:"size"`
	Pieces []piece     `json:"pieces"`
}

type piece struct {
	At  int64  `json:"at"`
	Sum string `json:"sum"`
	// In is the parcel that sent it.
	In string `json:"in"`
}

func (p piece) object(teamID string) string { return path.Join(teamID, p.In, p.Sum) }

func indexObject(p core.Parcel) string { return path.Join(p.TeamID, p.ID, indexName) }

func (x index) pieces(yield func(piece) bool) {
	for _, files := range x.Parts {
		for _, f := range files {
			for _, p := range f.Pieces {
				if !yield(p) {
					return
				}
			}
		}
	}
}

func (d *Depot) index(ctx context.Context, p core.Parcel) (x index, err error) {
	text, err := d.get(ctx, indexObject(p), p.Sum)
	if err == nil {
		err = json.Unmarshal(text, &x)
	}
	if x.Format > format {
		return x, core.Errorf(core.Conflict, "a newer Emberbox stored this (format %d); upgrade every node", x.Format)
	}
	return x, err
}
