package models

import (
	"fmt"
	"net/http"
	"strings"
	"time"
)

// OpenAI returns the Responses API of api.openai.com.
func OpenAI(key string) *Model {
	m := &Model{
		hasKey: func(r *http.Request) bool { return r.Header.Get("Authorization") == "Bearer "+key },
		refusal: object{"error": object{
			"type": "invalid_request_error", "code": "invalid_api_key", "message": "Incorrect API key provided.",
		}},
	}
	m.routes.HandleFunc("POST /v1/responses", responses)
	// At this status, and no other, Codex gives up on a WebSocket at once.
	m.routes.HandleFunc("GET /v1/responses", func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusUpgradeRequired)
	})
	return m
}

type openAITool struct {
	Name  string
	Tools []openAITool // of a namespace
}

func responses(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Model string
		Tools []openAITool
		Input []struct {
			Type, Role      string
			Content, Output content
			Tools           []openAITool
		}
	}
	if !decode(w, r, &request) {
		return
	}
	var heard conversation
	for _, item := range request.Input {
		request.Tools = append(request.Tools, item.Tools...)
		switch {
		case strings.HasSuffix(item.Type, "_call_output"):
			output := item.Output.String()
			// Codex puts the time and the exit code first.
			if _, rest, ok := strings.Cut(output, "\nOutput:\n"); ok {
				output = rest
			}
			heard.result = &output
		case item.Role == "user":
			for _, b := range item.Content {
				heard.hear(b.Text)
			}
		}
	}
	call := shellCall(request.Tools)
	command, text := heard.answer(call != nil)

	id := newID("item")
	said := object{"type": "output_text", "text": text, "annotations": []object{}}
	item := object{"type": "message", "id": id, "role": "assistant", "status": "completed", "content": []object{said}}
	begun := with(item, object{"status": "in_progress", "content": []object{}})
	delta := object{"type": "response.output_text.delta", "content_index": 0, "delta": text}
	if command != "" {
		item = with(call(command), object{"id": id, "call_id": newID("call"), "status": "completed"})
		field, event := "arguments", "response.function_call_arguments.delta"
		if item["type"] == "custom_tool_call" {
			field, event = "input", "response.custom_tool_call_input.delta"
		}
		begun = with(item, object{"status": "in_progress", field: ""})
		delta = object{"type": event, "delta": item[field]}
	}
	// Codex has its history compacted when the model changes. It keeps the prompts itself.
	if n := len(request.Input); n > 0 && request.Input[n-1].Type == "compaction_trigger" {
		item = object{"type": "compaction", "id": id, "encrypted_content": "opaque"}
		begun = item
		delta = object{"type": "response.in_progress"}
	}
	response := object{
		"object": "response", "id": newID("resp"), "created_at": time.Now().Unix(),
		"model": request.Model, "status": "in_progress",
	}
	usage := object{
		"input_tokens": InputTokens + CacheReadTokens, "input_tokens_details": object{"cached_tokens": CacheReadTokens},
		"output_tokens": OutputTokens, "output_tokens_details": object{"reasoning_tokens": 0},
		"total_tokens": InputTokens + CacheReadTokens + OutputTokens,
	}
	completed := with(response, object{"status": "completed", "output": []object{item}, "usage": usage})
	stream(w,
		object{"type": "response.created", "response": response},
		object{"type": "response.output_item.added", "output_index": 0, "item": begun},
		with(delta, object{"output_index": 0, "item_id": id}),
		object{"type": "response.output_item.done", "output_index": 0, "item": item},
		object{"type": "response.completed", "response": completed},
	)
}

// execScript runs a command to its end, and reports the output.
const execScript = `// @exec: {"yield_time_ms": 600000}
let r = await tools.exec_command({cmd: %s}), output = r.output;
while (r.session_id) { r = await tools.write_stdin({session_id: r.session_id, chars: ''}); output += r.output; }
text(output);`

// shellCall returns how to call whichever shell tool is on offer, or nil. Codex's depends on the model.
func shellCall(tools []openAITool) func(command string) object {
	for _, tool := range tools {
		function := func(arguments object) object {
			return object{"type": "function_call", "name": tool.Name, "arguments": encode(arguments)}
		}
		switch tool.Name {
		case "bash":
			return func(command string) object {
				return function(object{"command": command, "description": "Run the command"})
			}
		case "shell_command", "execute":
			return func(command string) object { return function(object{"command": command}) }
		case "exec_command":
			return func(command string) object { return function(object{"cmd": command, "yield_time_ms": 30_000}) }
		case "exec": // takes JavaScript, which calls the other tools
			return func(command string) object {
				return object{"type": "custom_tool_call", "name": tool.Name, "input": fmt.Sprintf(execScript, encode(command))}
			}
		}
		if call := shellCall(tool.Tools); call != nil {
			return call
		}
	}
	return nil
}
