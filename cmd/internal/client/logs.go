package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"emberbox/core"
	"emberbox/server/api"
)

// ReadLog passes on a process's log from offset to its present end.
func (c Client) ReadLog(ctx context.Context, processPath string, offset int64, take func(api.LogEntry) error) error {
	for {
		var page api.LogPage
		if err := c.Call(ctx, http.MethodGet, fmt.Sprintf("%s/logs?offset=%d", processPath, offset), nil, &page); err != nil {
			return err
		}
		for _, entry := range page.Entries {
			if err := take(entry); err != nil {
				return err
			}
		}
		if !page.HasMore {
			return nil
		}
		offset = page.NextOffset
	}
}

// FollowLog passes on a process's log from offset until the process ends, and
// returns it. It waits for a server that goes away, and repeats and skips nothing.
func (c Client) FollowLog(ctx context.Context, processPath, token string, offset int64, take func(api.LogEntry) error, waiting func(error)) (*api.Process, error) {
	for reported := false; ; time.Sleep(time.Second) {
		var takeErr error
		ended, err := c.followOnce(ctx, fmt.Sprintf("%s/logs?offset=%d", processPath, offset), token, func(entry api.LogEntry) error {
			offset, reported, takeErr = entry.NextOffset, false, take(entry)
			return takeErr
		})
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if refusal, ok := errors.AsType[*core.Error](err); err == nil || takeErr != nil || ok && refusal.Code != core.Interrupted && refusal.Code != core.Internal {
			return ended, err
		}
		if !reported {
			reported = true
			waiting(err)
		}
	}
}

func (c Client) followOnce(ctx context.Context, path, token string, take func(api.LogEntry) error) (*api.Process, error) {
	conn, err := c.dial(ctx, path, api.LogsProtocol, token)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	for {
		var entry api.LogEntry
		switch err := conn.ReadJSON(&entry); {
		case err != nil:
			return nil, err
		case entry.Error != nil:
			return nil, entry.Error
		case entry.Finished:
			return entry.Process, nil
		}
		if err := take(entry); err != nil {
			return nil, err
		}
	}
}
