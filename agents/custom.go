package agents

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"emberbox/core"
	"emberbox/secrets"
)

var custom = Kind{Name: core.CustomAgent, Display: "Custom agent", command: customCommand, read: readCustom}

// promptArgument must be a whole argument. Inside one, it would invite prompts into shell scripts.
const promptArgument = "{prompt}"

// lastLines is how many lines of plain output make a custom agent's message.
const lastLines = 20

func customCommand(r request) (command core.Command, err error) {
	command.Argv = slices.Concat(r.agent.Command, r.Args)
	for i, arg := range r.agent.Command {
		if arg == promptArgument {
			command.Argv[i] = r.Prompt
		}
	}
	if !slices.Contains(r.agent.Command, promptArgument) {
		command.Argv = append(command.Argv, r.Prompt)
	}
	command.Env = map[string]string{}
	if r.Model != "" {
		command.Env["EMBERBOX_MODEL"] = r.Model
	}
	if len(r.MCPServers) > 0 {
		command.Env["EMBERBOX_MCP_SERVERS"] = encode(r.MCPServers)
	}
	if r.endpoint != nil {
		// For the agent these replace any of the sandbox's own, such as a key for the provider itself.
		maps.Copy(command.Env, secrets.Env(nil, []core.Binding{*r.endpoint}))
	} else if r.agent.Provider != "" {
		_, err = firstWithKey(r.env, "the agent", r.agent.Provider)
	}
	return command, err
}

func readCustom(line []byte, tally *core.Tally) []core.RunEvent {
	switch e := ownEvent(line); {
	case e.Type == core.EventText:
		return []core.RunEvent{say(tally, e.Text)}
	case e.Type == core.EventThinking, e.Type == core.EventError:
		return []core.RunEvent{{Type: e.Type, Text: e.Text}}
	case e.Type == core.EventToolCall:
		call := toolCall(e.Tool, e.CallID, e.Input)
		if e.Text != "" {
			call.Text = oneLine(e.Text)
		}
		return []core.RunEvent{call}
	case e.Type == core.EventToolResult:
		return []core.RunEvent{toolResult(e.CallID, e.Text, e.IsError)}
	case e.Type == core.EventUsage && e.Usage != nil:
		return []core.RunEvent{spend(tally, *e.Usage)}
	}
	// The memo holds a blank line until more follows, so that a message never ends in one.
	text := strings.TrimSuffix(string(line), "\r")
	if strings.TrimSpace(text) == "" {
		tally.Memo = "\n"
		return nil
	}
	tally.Message = tail(strings.TrimLeft(tally.Message+"\n"+tally.Memo+text, "\n"))
	tally.Memo = ""
	return []core.RunEvent{{Type: core.EventText, Text: text}}
}

// ownEvent returns the zero value for a line in any other shape, such as JSON that the agent is only showing.
func ownEvent(line []byte) (event core.RunEvent) {
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.DisallowUnknownFields()
	if !json.Valid(line) || decoder.Decode(&event) != nil {
		return core.RunEvent{}
	}
	return event
}

func tail(text string) string {
	lines := strings.Split(strings.ToValidUTF8(text[max(len(text)-core.MaxMessageBytes, 0):], ""), "\n")
	return strings.Join(lines[max(len(lines)-lastLines, 0):], "\n")
}
