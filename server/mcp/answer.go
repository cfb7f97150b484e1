package mcp

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"emberbox/accounts"
	"emberbox/core"
	"emberbox/internal/runes"
	"emberbox/server/api/mcpapi"
	"emberbox/server/edge"
)

const (
	// pageBytes is how much of a long thing one answer holds: about ten thousand tokens.
	pageBytes = 32 << 10
	// glimpseBytes is how much a list shows of a text that may be long.
	glimpseBytes = 500
)

// next is the call that goes on from an answer.
type next struct {
	Why       string `json:"why"`
	Tool      string `json:"tool"`
	Arguments object `json:"arguments"`
}

// more is the same call, with an argument that leads to its next page.
func (c call) more(name string, value any) *next {
	args := object{}
	maps.Copy(args, c.args)
	args[name] = value
	return &next{"There is another page.", c.tool, args}
}

// waitOn is the call that waits for work in the sandbox, unless a pause has frozen that.
func (c call) waitOn(why, tool string, args object) *next {
	if sb, _ := c.Sandboxes.Get(c.ctx, c.actor, c.id); sb.Status == core.Paused {
		why = "The sandbox is paused, so this is frozen. Resume it, and then ask " + tool + "."
		return &next{why, "sandbox_resume", object{"sandbox_id": c.id}}
	}
	args["sandbox_id"] = c.id
	args["wait_seconds"] = usualWait
	return &next{why, tool, args}
}

// attached is an answer with a file beside it.
type attached struct {
	value any
	file  *sdk.ResourceContents
}

func (t tool) answer(c call, args json.RawMessage) *sdk.CallToolResult {
	c, err := t.prepare(c, args)
	if err != nil {
		return t.fail(c, err)
	}
	// The call is counted first, so that a refusal starts nothing.
	if t.waits(c) {
		leave, err := accounts.Follow(c.ctx)
		if err != nil {
			return t.fail(c, err)
		}
		defer leave()
	}
	c, err = c.identify()
	if err != nil {
		return t.fail(c, err)
	}
	value, err := t.run(c)
	if err != nil {
		return t.fail(c, err)
	}
	if a, ok := value.(attached); ok {
		result := mcpapi.Result(a.value)
		result.Content = append(result.Content, &sdk.EmbeddedResource{Resource: a.file})
		return result
	}
	return mcpapi.Result(value)
}

func (t tool) fail(c call, err error) *sdk.CallToolResult {
	c.Accounts.NoteRefusal(c.ctx, accounts.Call{Actor: c.actor, Via: accounts.ViaMCP, Name: t.Name, SubjectID: c.id}, err)
	return mcpapi.Failure(edge.Explain(c.ctx, "the tool "+t.Name, err))
}

// fitting renders as many values as fit in a page, and at least one.
func fitting[Value, Shown any](values []Value, render func(Value) Shown) []Shown {
	shown := []Shown{}
	room := pageBytes
	for _, value := range values {
		item := render(value)
		room -= len(mcpapi.Encode(item))
		if room < 0 && len(shown) > 0 {
			break
		}
		shown = append(shown, item)
	}
	return shown
}

// list answers with a page of values, which begin at the offset that was asked for.
func list[Value, Shown any](c call, name string, at paged, values []Value, total int, render func(Value) Shown) object {
	shown := fitting(values, render)
	answer := object{name: shown, "total": total}
	if end := int(at.Offset) + len(shown); end < total {
		answer["next"] = c.more("offset", end)
	}
	return answer
}

// listAll is list for values that the service does not page.
func listAll[Value, Shown any](c call, name string, at paged, all []Value, render func(Value) Shown) object {
	return list(c, name, at, all[min(int(at.Offset), len(all)):], len(all), render)
}

// whole leaves out a last character that is cut short.
func whole(data []byte) string { return new(runes.Joiner).Add(data) }

// clip shortens a text, and says so.
func clip(text string, most int) string {
	if len(text) <= most {
		return text
	}
	kept := whole([]byte(text[:most]))
	return fmt.Sprintf("%s… [%d more bytes]", kept, len(text)-len(kept))
}

// clipStart is clip for a text whose end matters most.
func clipStart(text string, most int) string {
	if len(text) <= most {
		return text
	}
	kept := strings.ToValidUTF8(text[len(text)-most:], "")
	return fmt.Sprintf("[%d earlier bytes] …%s", len(text)-len(kept), kept)
}
