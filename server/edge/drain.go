package edge

import (
	"io"
	"net/http"
	"time"
)

// drainLimit is how long the body of a refused request may go on arriving.
const drainLimit = 10 * time.Second

// DrainBody reads on for a while. Many clients look for the answer only after
// sending their whole body, and would otherwise report a broken pipe or time out.
func DrainBody(w http.ResponseWriter, r *http.Request) {
	if r.ContentLength != 0 && r.Header.Get("Expect") == "" {
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(drainLimit))
		_, _ = io.Copy(io.Discard, r.Body)
	}
}
