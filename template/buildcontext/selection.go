package buildcontext

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"path"
	"strings"

	"emberbox/core"
)

// Selection is the part of a context that one copy takes.
type Selection struct {
	context *Context
	// names has the name that each entry gets in the copy, by its name in the context.
	names map[string]string
	// file is the name of the one file that was asked for, if that is all.
	file string
}

// Select finds what a path or a pattern stands for. As in a Dockerfile's COPY, a file that matches is taken under
// its own name, and of a directory that matches, the content is taken.
func (c *Context) Select(pattern string) (Selection, error) {
	s := Selection{context: c, names: map[string]string{}}
	matched := false
	for _, e := range c.entries {
		rest, ok := below(pattern, e.name)
		matched = matched || ok
		switch {
		case !ok, rest == "" && e.kind == tar.TypeDir:
		case rest == "":
			s.names[e.name] = path.Base(e.name)
		default:
			s.names[e.name] = rest
		}
	}
	if !matched && pattern != "." {
		return s, core.Errorf(core.StepFailed,
			"the context has no %.200q; check the path, and that .dockerignore does not leave it out", pattern)
	}
	for name := range s.names {
		if rest, _ := below(pattern, name); rest == "" && len(s.names) == 1 {
			s.file = name
		}
	}
	return s, nil
}

// below reports whether a name, or a directory that it is in, matches a pattern. It returns the rest of the name.
func below(pattern, name string) (rest string, ok bool) {
	if pattern == "." {
		return name, true
	}
	depth := strings.Count(pattern, "/") + 1
	parts := strings.SplitN(name, "/", depth+1)
	if len(parts) > depth {
		rest = parts[depth]
		name = path.Join(parts[:depth]...)
	}
	// A name such as [id].tsx stands for itself too.
	matches, _ := path.Match(pattern, name) // the spec's patterns have been checked
	return rest, matches || name == pattern
}

// IsOneFile reports whether the copy is of one file or link, and not of a directory's content or of several files.
func (s Selection) IsOneFile() bool { return s.file != "" }

// Renamed returns a selection of one file in which that file has another name.
func (s Selection) Renamed(name string) Selection {
	s.names = map[string]string{s.file: name}
	return s
}

// Digest changes with the names, modes and content of what is selected, but not with its times.
func (s Selection) Digest() string {
	sum := sha256.New()
	fmt.Fprintln(sum, s.IsOneFile())
	for _, e := range s.context.entries {
		if name, selected := s.names[e.name]; selected {
			fmt.Fprintf(sum, "%q %c %o %q %x\n", name, e.kind, e.mode, e.target, e.sum)
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// Tar streams what is selected as a plain tar archive. The caller must close it.
func (s Selection) Tar(ctx context.Context) io.ReadCloser {
	reader, writer := io.Pipe()
	go func() { writer.CloseWithError(s.write(ctx, writer)) }()
	return reader
}

func (s Selection) write(ctx context.Context, to io.Writer) error {
	out := tar.NewWriter(to)
	err := s.context.archive.walk(ctx, func(old *tar.Header, content io.Reader) error {
		name, selected := s.names[old.Name]
		if !selected {
			return nil
		}
		header := &tar.Header{
			Typeflag: old.Typeflag, Name: name, Linkname: old.Linkname, Size: old.Size, Mode: old.Mode, ModTime: old.ModTime,
		}
		if old.Typeflag == tar.TypeLink {
			header.Linkname, selected = s.names[old.Linkname]
			if !selected {
				return core.Errorf(core.StepFailed,
					"%.200q is a hard link to a file that is not copied; make the context with tar --hard-dereference", old.Name)
			}
		}
		if err := out.WriteHeader(header); err != nil {
			return err
		}
		_, err := io.Copy(out, content)
		return err
	})
	if err != nil {
		return err
	}
	return out.Close()
}
