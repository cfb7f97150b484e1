package envd

import "net/http"

// addCommonHeaders lets any site's pages read an answer. That is safe because no cookie opens anything here:
// a page must have the token or a signature itself.
//
// Only the node that answers may add them. A browser refuses an answer that has them twice.
func addCommonHeaders(w http.ResponseWriter) {
	w.Header().Set("Access-Control-Allow-Origin", "*")
	w.Header().Set("Access-Control-Expose-Headers", "*")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
}

// answerPreflight needs no token, as a browser sends none. The answer is the same for every sandbox, real or not.
func answerPreflight(w http.ResponseWriter, r *http.Request) {
	addCommonHeaders(w)
	w.Header().Set("Access-Control-Allow-Methods", "GET, HEAD, POST")
	// A star would not cover Authorization, which names the user.
	w.Header().Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
	w.Header().Set("Access-Control-Max-Age", "7200")
	w.WriteHeader(http.StatusNoContent)
}
