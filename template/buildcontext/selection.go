package buildcontext

import (
	"archive/tar"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"path"
	"strings"

	"emberbox/core"
)

// maxLinks is how many symbolic links one path may go through, as in Linux.
const maxLinks = 40

// Selection is the part of a context that one copy takes.
type Selection struct {
	context *Context
	pattern string
	// fileName is set if the selection is one file, and is the name that the file gets.
	fileName string
}

// Select finds what a path or a pattern stands for. As in a Dockerfile's COPY, a file that matches is taken under
// its own name, of a directory that matches the content is taken, and symbolic links in the path are followed.
func (c *Context) Select(pattern string) (Selection, error) {
	s := Selection{context: c, pattern: c.follow(pattern)}
	var files, others int
	var fileName string
	for _, e := range c.entries {
		rest, ok := below(s.pattern, e.name)
		switch {
		case ok && rest == "" && e.kind != tar.TypeDir:
			files++
			fileName = path.Base(e.name)
		case ok:
			others++
		}
	}
	if files+others == 0 && s.pattern != "." {
		return s, core.Errorf(core.StepFailed,
			"the context has no %.200q; check the path, and that .dockerignore does not leave it out", pattern)
	}
	if files == 1 && others == 0 {
		s.fileName = fileName
		if path.Base(s.pattern) != path.Base(pattern) {
			s.fileName = path.Base(pattern) // the link's
		}
	}
	return s, nil
}

// follow returns a path without its symbolic links. The context's top is the root, so no link leads out of it.
func (c *Context) follow(name string) string {
	done, left := "/", name
	for links := 0; left != "" && links <= maxLinks; {
		var part string
		part, left, _ = strings.Cut(left, "/")
		next := path.Join(done, part)
		target, isLink := c.links[next[1:]]
		if !isLink {
			done = next
			continue
		}
		links++
		left = target + "/" + left
		if path.IsAbs(target) {
			done = "/"
		}
	}
	if left != "" {
		return name // the links form a loop
	}
	return path.Clean("." + done)
}

// nameOf returns the name that an entry gets in the copy, if it is selected.
func (s Selection) nameOf(name string, kind byte) (_ string, selected bool) {
	rest, ok := below(s.pattern, name)
	if !ok || rest == "" && kind == tar.TypeDir {
		return "", false
	}
	return cmp.Or(rest, s.fileName, path.Base(name)), true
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
func (s Selection) IsOneFile() bool { return s.fileName != "" }

// Renamed returns a selection of one file in which that file has another name.
func (s Selection) Renamed(name string) Selection {
	s.fileName = name
	return s
}

// Digest changes with the names, modes and content of what is selected, but not with its times.
func (s Selection) Digest() string {
	sum := sha256.New()
	fmt.Fprintln(sum, s.IsOneFile())
	for _, e := range s.context.entries {
		if name, selected := s.nameOf(e.name, e.kind); selected {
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
		name, selected := s.nameOf(old.Name, old.Typeflag)
		if !selected {
			return nil
		}
		header := &tar.Header{
			Typeflag: old.Typeflag, Name: name, Linkname: old.Linkname, Size: old.Size, Mode: old.Mode, ModTime: old.ModTime,
		}
		if old.Typeflag == tar.TypeLink {
			header.Linkname, selected = s.nameOf(old.Linkname, tar.TypeReg)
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
