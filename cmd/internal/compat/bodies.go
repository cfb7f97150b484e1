package compat

import (
	"bytes"
	"io"
	"net/http"
	"strconv"
	"strings"

	"emberbox/core"
)

// takeBody reads a request's body, or enough of it for the server to refuse it as too long.
func takeBody(out *http.Request) ([]byte, error) {
	if out.Body == nil {
		return nil, nil
	}
	return io.ReadAll(io.LimitReader(out.Body, core.MiB+1))
}

func setBody(out *http.Request, body []byte) {
	out.Body = http.NoBody
	if len(body) > 0 {
		out.Body = io.NopCloser(bytes.NewReader(body))
	}
	out.ContentLength = int64(len(body))
}

// editJSON changes an answer's body, and returns the new one. An answer that is not JSON stays unread.
func editJSON(response *http.Response, edit func(body []byte) []byte) ([]byte, error) {
	if !strings.HasPrefix(response.Header.Get("Content-Type"), "application/json") {
		return nil, nil
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	body = edit(body)
	response.Body = io.NopCloser(bytes.NewReader(body))
	response.ContentLength = int64(len(body))
	response.Header.Set("Content-Length", strconv.Itoa(len(body)))
	return body, nil
}
