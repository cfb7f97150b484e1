package client

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"emberbox/core"
	"emberbox/server/api"
)

const pollInterval = 250 * time.Millisecond

// passing are the refusals that may not be given a second time.
var passing = []core.Code{core.Interrupted, core.Internal, core.NodeUnavailable, core.DatabaseDown}

// persist repeats an attempt until it succeeds or is refused, and calls waiting once for each time that the server goes away.
// An attempt passes the outcome of each thing that it hands on through took. An error there is final.
func persist(ctx context.Context, waiting func(error), attempt func(took func(error) error) error) error {
	for reported := false; ; time.Sleep(time.Second) {
		var takeErr error
		err := attempt(func(err error) error {
			reported, takeErr = false, err
			return err
		})
		if err != nil && ctx.Err() != nil {
			return ctx.Err()
		}
		if refusal, ok := errors.AsType[*core.Error](err); err == nil || takeErr != nil || ok && !slices.Contains(passing, refusal.Code) {
			return err
		}
		if !reported {
			reported = true
			waiting(err)
		}
	}
}

// followEvents passes on a path's server-sent events until take has had the last. It waits
// for a server that goes away, and repeats and skips nothing. An event may stand for a broken stream.
func followEvents[T any](ctx context.Context, c Client, path string, broken func(T) error, take func(T) (last bool, err error), waiting func(error)) error {
	header := c.header("application/json")
	header.Set("Accept", "text/event-stream")
	return persist(ctx, waiting, func(took func(error) error) error {
		return c.send(ctx, http.MethodGet, path, header.Clone(), nil, func(body io.Reader) error {
			for lines, id := bufio.NewReader(body), ""; ; {
				line, err := lines.ReadBytes('\n')
				if err != nil {
					return fmt.Errorf("the connection broke: %w", err)
				}
				switch field, value, _ := bytes.Cut(bytes.TrimSpace(line), []byte(": ")); string(field) {
				case "id":
					id = string(value)
				case "data":
					var event T
					if err := json.Unmarshal(value, &event); err != nil {
						return took(err)
					}
					if err := broken(event); err != nil {
						return err
					}
					if last, err := take(event); took(err) != nil || last {
						return err
					}
					header.Set("Last-Event-ID", id)
				}
			}
		})
	})
}

// AwaitStart returns a sandbox once it is no longer starting, and tells of each step until then.
func (c Client) AwaitStart(ctx context.Context, sb api.Sandbox, progress func(string), waiting func(error)) (api.Sandbox, error) {
	shown := ""
	err := persist(ctx, waiting, func(took func(error) error) error {
		for sb.Status == core.Starting {
			if sb.Progress != shown {
				shown = sb.Progress
				progress(shown)
			}
			time.Sleep(pollInterval)
			var latest api.Sandbox
			if err := c.Call(ctx, http.MethodGet, "/sandboxes/"+sb.ID, nil, &latest); err != nil {
				return err
			}
			sb, _ = latest, took(nil)
		}
		return nil
	})
	return sb, err
}
