package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"emberbox/core"
	"emberbox/secrets/dotenv"
)

// openInput opens a file, or stdin for -.
func openInput(name string) (io.ReadCloser, error) {
	if name == "-" {
		return io.NopCloser(os.Stdin), nil
	}
	return os.Open(name)
}

// readInput reads all of one, which must be text.
func readInput(ctx context.Context, name string) ([]byte, error) {
	file, err := openInput(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := unlessInterrupted(ctx, func() ([]byte, error) { return dotenv.ReadText(file) })
	if err == nil && !utf8.Valid(text) {
		err = errors.New("it is not UTF-8 text")
	}
	return text, inFile(name, err)
}

func inFile(name string, err error) error {
	if err == nil {
		return nil
	}
	if name == "-" {
		name = "stdin"
	}
	return fmt.Errorf("%s: %w", name, err)
}

// object is a JSON object whose values are yet to be decoded.
type object map[string]json.RawMessage

// parseObject reads JSON or YAML, and also returns it as JSON.
func parseObject(text []byte) (fields object, asJSON []byte, err error) {
	if asJSON = text; !json.Valid(text) {
		if asJSON, err = yamlToJSON(text); err != nil {
			return nil, nil, fmt.Errorf("it is neither JSON nor YAML: %w", err)
		}
	}
	if json.Unmarshal(asJSON, &fields) != nil || fields == nil {
		return nil, nil, errors.New("it must hold one object, in JSON or YAML")
	}
	return fields, asJSON, nil
}

func yamlToJSON(text []byte) ([]byte, error) {
	var document yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
		return []byte("null"), nil
	} else if err != nil {
		return nil, err
	}
	if err := decoder.Decode(new(yaml.Node)); !errors.Is(err, io.EOF) {
		return nil, cmp.Or(err, errors.New("it has more than one document"))
	}
	keepText(&document)
	var value any
	if err := document.Decode(&value); err != nil {
		return nil, err
	}
	return json.Marshal(value)
}

// notText are the only fields of our documents that are numbers or booleans.
var notText = []string{"vcpu", "memory_mib", "disk_mib", "sudo"}

// keepText keeps values as they were typed, where YAML would make 3.10 a number, and the command true a boolean.
func keepText(node *yaml.Node) {
	if tag := node.ShortTag(); node.Kind == yaml.ScalarNode && tag != "!!null" && tag != "!!merge" {
		node.Tag = "!!str"
	}
	for i, child := range node.Content {
		if node.Kind != yaml.MappingNode || i%2 == 0 || !slices.Contains(notText, node.Content[i-1].Value) {
			keepText(child)
		}
	}
}

func decodeStrictly(text []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s cannot be a JSON %s", cmp.Or(wrong.Field[strings.LastIndex(wrong.Field, ".")+1:], "an entry"), wrong.Value)
	} else if err != nil {
		return errors.New(strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}

// parseTemplateSpec reads the body of POST /templates, or only its build_spec.
func parseTemplateSpec(text []byte) (spec core.TemplateSpec, err error) {
	fields, text, err := parseObject(text)
	if err != nil {
		return spec, err
	}
	var into any = &spec.Build
	if fields["build_spec"] != nil {
		into = &spec
	}
	if err := decodeStrictly(text, into); err != nil {
		return spec, fmt.Errorf("%w; emberbox template build --help shows a spec", err)
	}
	return spec, nil
}

func readMCPConfig(ctx context.Context, name string) (map[string]core.MCPServer, error) {
	text, err := readInput(ctx, name)
	if err != nil {
		return nil, err
	}
	servers, err := parseMCPConfig(text)
	return servers, inFile(name, err)
}

// parseMCPConfig reads servers by name: alone, or in the file of a program that has other settings too.
func parseMCPConfig(text []byte) (map[string]core.MCPServer, error) {
	fields, text, err := parseObject(text)
	if err != nil {
		return nil, err
	}
	for _, wrapper := range []string{"servers", "mcp_servers", "mcpServers"} {
		if fields[wrapper] != nil {
			text = fields[wrapper]
		}
	}
	var entries map[string]struct {
		core.MCPServer
		Type string `json:"type"`
	}
	if err := decodeStrictly(text, &entries); err != nil {
		return nil, fmt.Errorf("%w; a server has a command, with args and env, or a url, with headers", err)
	}
	servers := map[string]core.MCPServer{}
	for name, entry := range entries {
		if !slices.Contains([]string{"", "stdio", "http", "streamable-http"}, strings.ToLower(entry.Type)) {
			return nil, fmt.Errorf("the server %q has the type %q; only stdio and http work", name, entry.Type)
		}
		servers[name] = entry.MCPServer
	}
	return servers, nil
}
