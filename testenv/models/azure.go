package models

import "net/http"

// Azure returns the v1 API of an Azure OpenAI resource. It takes its key only in its own header.
func Azure(key string) *Model {
	m := &Model{
		hasKey: func(r *http.Request) bool {
			return r.Header.Get("Api-Key") == key && r.Header.Get("Authorization") == ""
		},
		refusal: object{"error": object{"code": "401", "message": "Access denied due to invalid subscription key."}},
	}
	m.routes.HandleFunc("POST /openai/v1/responses", responses)
	return m
}
