package depot

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"sync"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"emberbox/core"
)

// SendLimit bounds a Send, so that Sweep can tell its objects, and those that it counts on, by their age.
const SendLimit = 5 * time.Hour

var zeros = make([]byte, pieceBytes)

// sending is one parcel on its way.
type sending struct {
	*Depot
	mu     sync.Mutex
	parcel core.Parcel
	// known says, by its sum, which parcel has each piece.
	known map[string]string
}

// Send stores parts, by name, as a new parcel of p's team, and returns p filled in. Each part is the path of
// a file or a tree that nothing changes. The like parcels are the team's, and must not have been retired.
func (d *Depot) Send(ctx context.Context, p core.Parcel, parts map[string]string, like []core.Parcel) (core.Parcel, error) {
	ctx, cancel := context.WithTimeout(ctx, SendLimit)
	defer cancel()
	p.ID = uuid.NewString()
	known, err := d.piecesOf(ctx, like)
	if err != nil {
		return p, err
	}
	s := &sending{Depot: d, parcel: p, known: known}
	x := index{Format: format, Parts: map[string][]file{}}
	for part, root := range parts {
		err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return err
			}
			f, err := s.sendFile(ctx, path)
			f.Name = filepath.Clean("./" + path[len(root):])
			x.Parts[part] = append(x.Parts[part], f)
			return err
		})
		if err != nil {
			return p, err
		}
	}
	text, err := json.Marshal(x)
	if err != nil {
		return p, err
	}
	sent, err := d.put(ctx, indexObject(p), text)
	s.parcel.Sum, s.parcel.Sent = sum(text), s.parcel.Sent+sent
	return s.parcel, err
}

// piecesOf says, by its sum, which parcel sent each piece of some parcels. It leaves out any that the
// store no longer lists, or one lost object would spoil every parcel after it.
func (d *Depot) piecesOf(ctx context.Context, parcels []core.Parcel) (map[string]string, error) {
	senders := map[string]bool{}
	wanted := map[string]piece{}
	for _, p := range parcels {
		x, err := d.index(ctx, p)
		if err != nil && !errors.Is(err, ErrDamaged) {
			return nil, err
		}
		for piece := range x.pieces {
			senders[path.Join(p.TeamID, piece.In)], wanted[piece.object(p.TeamID)] = true, piece
		}
	}
	var mu sync.Mutex
	known := map[string]string{}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(transfers)
	for sender := range senders {
		group.Go(func() error {
			return d.list(ctx, sender, func(name string, _ time.Time) {
				mu.Lock()
				defer mu.Unlock()
				if piece, ok := wanted[name]; ok {
					known[piece.Sum] = piece.In
				}
			})
		})
	}
	return known, group.Wait()
}

func (s *sending) sendFile(ctx context.Context, path string) (f file, err error) {
	source, err := os.Open(path)
	if err != nil {
		return f, err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return f, err
	}
	f.Mode, f.Size = info.Mode().Perm(), info.Size()
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(transfers)
	for at := int64(0); groupCtx.Err() == nil; at += pieceBytes {
		if at, err = source.Seek(at, unix.SEEK_DATA); err != nil {
			break
		}
		at -= at % pieceBytes
		group.Go(func() error { return s.sendPiece(groupCtx, &f, source, at) })
	}
	if errors.Is(err, unix.ENXIO) {
		err = nil // only a hole is left
	}
	err = errors.Join(group.Wait(), err, ctx.Err())
	return f, err
}

var buffers = sync.Pool{New: func() any { return new([pieceBytes]byte) }}

// readPiece returns a file's piece, which is short at its end, in a buffer that release gives back.
func readPiece(source *os.File, at int64) (data []byte, release func(), err error) {
	buffer := buffers.Get().(*[pieceBytes]byte)
	n, err := source.ReadAt(buffer[:], at)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return buffer[:n], func() { buffers.Put(buffer) }, err
}

func isZero(data []byte) bool { return bytes.Equal(data, zeros[:len(data)]) }

func (s *sending) sendPiece(ctx context.Context, f *file, source *os.File, at int64) error {
	data, release, err := readPiece(source, at)
	defer release()
	if err != nil || isZero(data) {
		return err
	}
	p := piece{At: at, Sum: sum(data)}
	s.mu.Lock()
	_, known := s.known[p.Sum]
	if !known {
		s.known[p.Sum] = s.parcel.ID
	}
	p.In = s.known[p.Sum]
	f.Pieces, s.parcel.Bytes = append(f.Pieces, p), s.parcel.Bytes+int64(len(data))
	s.mu.Unlock()
	if known {
		return nil
	}
	sent, err := s.put(ctx, p.object(s.parcel.TeamID), data)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.parcel.Sent += sent
	return err
}
