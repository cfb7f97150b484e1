package command

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// Object is a JSON object whose values are yet to be decoded.
type Object map[string]json.RawMessage

// ParseObject reads an object in JSON or YAML. It returns the object's fields, and the whole of it as JSON.
func ParseObject(text []byte) (fields Object, asJSON []byte, err error) {
	asJSON = text
	if !json.Valid(text) {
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
var notText = []string{"vcpu", "memory_mib", "disk_mib", "sudo", "ports", "use_entrypoint", "no_cache"}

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

// DecodeStrictly decodes JSON, and refuses unknown fields. Its errors are in a user's terms rather than Go's.
func DecodeStrictly(text []byte, target any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(target)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		field := wrong.Field[strings.LastIndex(wrong.Field, ".")+1:]
		return fmt.Errorf("%s cannot be a JSON %s", cmp.Or(field, "an entry"), wrong.Value)
	}
	if err != nil {
		return errors.New(strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}
