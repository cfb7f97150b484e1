package models

import (
	"maps"
	"net/http"
	"strings"
)

// Anthropic returns the Messages API of api.anthropic.com.
func Anthropic(key string) *Model {
	m := &Model{
		hasKey:  func(r *http.Request) bool { return r.Header.Get("X-Api-Key") == key },
		refusal: object{"type": "error", "error": object{"type": "authentication_error", "message": "invalid x-api-key"}},
	}
	m.routes.HandleFunc("POST /v1/messages", messages)
	m.routes.HandleFunc("POST /v1/messages/count_tokens", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, object{"input_tokens": InputTokens})
	})
	return m
}

func messages(w http.ResponseWriter, r *http.Request) {
	answer, ok := answerMessages(w, r)
	if ok && answer.streams {
		stream(w, answer.events...)
	} else if ok {
		reply(w, http.StatusOK, answer.message)
	}
}

// messagesAnswer is one answer of the Messages API, whole and as events.
type messagesAnswer struct {
	message object
	events  []object
	streams bool
}

// answerMessages reads a request. If that is malformed, it tells the client, and ok is false.
func answerMessages(w http.ResponseWriter, r *http.Request) (answer messagesAnswer, ok bool) {
	var request struct {
		Model    string
		Stream   bool
		Tools    []struct{ Name string }
		Messages []struct {
			Role    string
			Content content
		}
	}
	if !decode(w, r, &request) {
		return answer, false
	}
	var heard conversation
	for _, message := range request.Messages {
		for _, b := range message.Content {
			switch {
			case b.Type == "tool_result":
				output, _, _ := strings.Cut(b.Content.String(), "<system-reminder>")
				heard.result = &output
			case b.Type == "text" && message.Role == "user":
				heard.hear(b.Text)
			}
		}
	}
	shell := ""
	for _, tool := range request.Tools {
		if strings.EqualFold(tool.Name, "bash") {
			shell = tool.Name
		}
	}

	command, text := heard.answer(shell != "")
	whole := object{"type": "text", "text": text}
	empty := object{"type": "text", "text": ""}
	delta := object{"type": "text_delta", "text": text}
	reason := "end_turn"
	if command != "" {
		input := object{"command": command, "description": "Run the command"}
		whole = object{"type": "tool_use", "id": newID("toolu"), "name": shell, "input": input}
		empty = with(whole, object{"input": object{}})
		delta = object{"type": "input_json_delta", "partial_json": encode(input)}
		reason = "tool_use"
	}
	usage := object{
		"input_tokens": InputTokens, "output_tokens": OutputTokens,
		"cache_read_input_tokens": CacheReadTokens, "cache_creation_input_tokens": 0,
	}
	message := object{
		"type": "message", "id": newID("msg"), "role": "assistant", "model": request.Model,
		"content": []object{whole}, "stop_reason": reason, "usage": usage,
	}
	// As in the real API, the output is only counted at the end.
	begun := with(message, object{"content": []object{}, "stop_reason": nil, "usage": with(usage, object{"output_tokens": 1})})
	events := []object{
		{"type": "message_start", "message": begun},
		{"type": "content_block_start", "index": 0, "content_block": empty},
		{"type": "content_block_delta", "index": 0, "delta": delta},
		{"type": "content_block_stop", "index": 0},
		{"type": "message_delta", "delta": object{"stop_reason": reason, "stop_sequence": nil}, "usage": usage},
		{"type": "message_stop"},
	}
	return messagesAnswer{message, events, request.Stream}, true
}

func with(base, changes object) object {
	changed := maps.Clone(base)
	maps.Copy(changed, changes)
	return changed
}
