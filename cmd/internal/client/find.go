package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"emberbox/core"
	"emberbox/server/api"
)

// ShortID is how many characters of an id are shown where it is to be typed.
const ShortID = 8

var startOfID = regexp.MustCompile(`^[0-9a-f]{8}[0-9a-f-]{0,27}$`)

// FindSandbox returns the sandbox with this id or name, or whose id begins with ShortID or more such characters.
func (c Client) FindSandbox(ctx context.Context, ref string) (api.Sandbox, error) {
	sb, err := find(ctx, c, "sandbox", "/sandboxes", "?q="+url.QueryEscape(ref), ref, "ls", func(s api.Sandbox) (name, line string) {
		return s.Name, fmt.Sprintf("%s  %s, created %s", s.ID, s.Status, s.CreatedAt.Local().Format(time.DateTime))
	})
	if core.CodeOf(err) != core.NotFound || !startOfID.MatchString(core.CleanID(ref)) {
		return sb, err
	}
	return findByPrefix(ctx, c, "sandbox", "/sandboxes", ref, "ls", func(s api.Sandbox) string { return s.ID })
}

// FindRun returns the one of a sandbox's runs whose id begins with ref, or core.Latest.
func (c Client) FindRun(ctx context.Context, sb api.Sandbox, ref string) (api.Run, error) {
	return findByPrefix(ctx, c, "run", "/sandboxes/"+sb.ID+"/runs", ref, "runs "+sb.ID[:ShortID], func(r api.Run) string { return r.ID })
}

// FindBuild returns the one of a template's builds whose id begins with ref, or core.Latest.
func (c Client) FindBuild(ctx context.Context, t api.Template, ref string) (api.Build, error) {
	return findByPrefix(ctx, c, "build", BuildsPath(t.ID), ref, "template ls "+t.Name, func(b api.Build) string { return b.ID })
}

// findByPrefix searches a list that has the newest first.
func findByPrefix[T any](ctx context.Context, c Client, kind, path, ref, listCommand string, idOf func(T) string) (found T, err error) {
	var all []T
	if err := c.Call(ctx, http.MethodGet, path, nil, &all); err != nil {
		return found, err
	}
	prefix := core.CleanID(ref)
	if prefix == core.Latest && len(all) > 0 {
		return all[0], nil
	}
	all = slices.DeleteFunc(all, func(item T) bool { return prefix == "" || !strings.HasPrefix(idOf(item), prefix) })
	switch len(all) {
	case 0:
		return found, notFound(kind, ref, listCommand)
	case 1:
		return all[0], nil
	}
	return found, fmt.Errorf("the id of more than one %s begins with %q; give more of it", kind, ref)
}

// FindSnapshot returns the snapshot with this id or name.
func (c Client) FindSnapshot(ctx context.Context, ref string) (api.Snapshot, error) {
	return find(ctx, c, "snapshot", "/snapshots", "", ref, "snapshot ls", func(s api.Snapshot) (name, line string) {
		if s.Name != nil {
			name = *s.Name
		}
		return name, fmt.Sprintf("%s  taken %s", s.ID, s.CreatedAt.Local().Format(time.DateTime))
	})
}

// KeysPath is where the caller's team has its API keys.
const KeysPath = "/teams/current/keys"

// FindKey returns the API key with this id or name.
func (c Client) FindKey(ctx context.Context, ref string) (api.Key, error) {
	return find(ctx, c, "API key", KeysPath, "", ref, "key ls", func(k api.Key) (name, line string) {
		return k.Name, fmt.Sprintf("%s  %s, made %s", k.ID, k.Role, k.CreatedAt.Local().Format(time.DateTime))
	})
}

// find tries ref as an id, then as an exact name, then as a name in any letter case.
func find[T any](ctx context.Context, c Client, kind, path, query, ref, listCommand string, describe func(T) (name, line string)) (found T, err error) {
	if ref = strings.TrimSpace(ref); ref == "" {
		return found, fmt.Errorf("the %s's name is empty", kind)
	}
	if id := core.CleanID(ref); uuid.Validate(id) == nil {
		if err := c.Call(ctx, http.MethodGet, path+"/"+id, nil, &found); core.CodeOf(err) != core.NotFound {
			return found, err
		}
	}
	var all []T
	if err := c.Call(ctx, http.MethodGet, path+query, nil, &all); err != nil {
		return found, err
	}
	for _, same := range []func(a, b string) bool{func(a, b string) bool { return a == b }, strings.EqualFold} {
		matches := slices.DeleteFunc(slices.Clone(all), func(item T) bool {
			name, _ := describe(item)
			return !same(name, ref)
		})
		if len(matches) == 1 {
			return matches[0], nil
		}
		if len(matches) > 1 {
			var lines strings.Builder
			for _, match := range matches {
				_, line := describe(match)
				lines.WriteString("\n  " + line)
			}
			return found, fmt.Errorf("more than one %s is named %q; use one of these ids:%s", kind, ref, &lines)
		}
	}
	return found, notFound(kind, ref, listCommand)
}

// FindTemplate returns the template with this id or name.
func (c Client) FindTemplate(ctx context.Context, ref string) (t api.Template, err error) {
	if strings.TrimSpace(ref) == "" {
		return t, errors.New("the template's name is empty")
	}
	err = c.Call(ctx, http.MethodGet, "/templates/"+url.PathEscape(ref), nil, &t)
	return t, err
}

func notFound(kind, ref, listCommand string) error {
	return core.Errorf(core.NotFound, "there is no %s %.80q; list them with: emberbox %s", kind, ref, listCommand)
}
