package rest

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"emberbox/core"
)

// maxPage is E2B's limit, and its default.
const maxPage = 100

// Place is where an item stands in a list that is sorted by age.
type Place struct {
	CreatedAt time.Time
	ID        string
}

// Compare orders places from the oldest to the newest.
func (p Place) Compare(other Place) int {
	return cmp.Or(p.CreatedAt.Compare(other.CreatedAt), cmp.Compare(p.ID, other.ID))
}

// Page is the part of a list that a call asks for. It goes on from a place and not from a count, so a client
// that deletes what it has listed skips nothing.
type Page struct {
	Limit int
	// Past is the last place of the page before. Its ID is empty for the first page.
	Past Place
}

// Page reads the call's limit and nextToken.
func (c Call) Page() (page Page, err error) {
	query := c.Request.URL.Query()
	limit := cmp.Or(query.Get("limit"), strconv.Itoa(maxPage))
	if page.Limit, err = strconv.Atoi(limit); err != nil {
		return page, core.Errorf(core.BadRequest, "limit must be a number, not %.40q", limit)
	}
	if token := query.Get("nextToken"); token != "" {
		digits, id, _ := strings.Cut(token, "_")
		micros, err := strconv.ParseInt(digits, 10, 64)
		if err != nil || !core.IsShellWord(id) {
			return page, core.Errorf(core.BadRequest, "nextToken must be the X-Next-Token of the page before")
		}
		page.Past = Place{CreatedAt: time.UnixMicro(micros), ID: id}
	}
	return page, core.CheckRange("limit", page.Limit, 1, maxPage)
}

// Cut returns as many items as a page takes. If there are more, it tells the caller where the next page begins.
func Cut[T any](c Call, page Page, items []T, placeOf func(T) Place) []T {
	if len(items) <= page.Limit {
		return items
	}
	last := placeOf(items[page.Limit-1])
	c.Writer.Header().Set("X-Next-Token", fmt.Sprintf("%d_%s", last.CreatedAt.UnixMicro(), last.ID))
	return items[:page.Limit]
}
