package client

import (
	"context"
	"fmt"
	"net/http"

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
func (c Client) FollowLog(ctx context.Context, processPath, token string, offset int64, take func(api.LogEntry) error, waiting func(error)) (ended *api.Process, err error) {
	err = persist(ctx, waiting, func(took func(error) error) (err error) {
		ended, err = c.followOnce(ctx, fmt.Sprintf("%s/logs?offset=%d", processPath, offset), token, func(entry api.LogEntry) error {
			offset = entry.NextOffset
			return took(take(entry))
		})
		return err
	})
	return ended, err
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
