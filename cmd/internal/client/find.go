package client

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"emberbox/core"
	"emberbox/server/api"
)

// FindSandbox returns the sandbox with this id or name.
func (c Client) FindSandbox(ctx context.Context, ref string) (api.Sandbox, error) {
	return find(ctx, c, "sandbox", "/sandboxes", "?q="+url.QueryEscape(ref), ref, func(s api.Sandbox) (name, line string) {
		return s.Name, fmt.Sprintf("%s  %s, created %s", s.ID, s.Status, s.CreatedAt.Local().Format(time.DateTime))
	})
}

// FindSnapshot returns the snapshot with this id or name.
func (c Client) FindSnapshot(ctx context.Context, ref string) (api.Snapshot, error) {
	return find(ctx, c, "snapshot", "/snapshots", "", ref, func(s api.Snapshot) (name, line string) {
		if s.Name != nil {
			name = *s.Name
		}
		return name, fmt.Sprintf("%s  taken %s", s.ID, s.CreatedAt.Local().Format(time.DateTime))
	})
}

// find tries ref as an id, then as an exact name, then as a name in any letter case.
func find[T any](ctx context.Context, c Client, kind, path, query, ref string, describe func(T) (name, line string)) (found T, err error) {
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
	return found, core.Errorf(core.NotFound, "there is no %s %q; list them with: emberbox %s", kind, ref, map[string]string{"sandbox": "ls", "snapshot": "snapshot ls"}[kind])
}
