package client

import (
	"context"
	"fmt"

	"emberbox/server/api"
)

// FollowEvents passes on the team's events that follow an id, until take has had the last that it wants.
func (c Client) FollowEvents(
	ctx context.Context, afterID int64, take func(api.Event) (last bool, err error), waiting func(error),
) error {
	events := eventStream[api.Event]{path: fmt.Sprintf("/events?after=%d", afterID), take: take}
	return events.follow(ctx, c, waiting)
}
