package core

import (
	"bytes"
	"encoding/json"
)

// Setting is a field that may be left as it is, set, or cleared with null.
type Setting[T any] struct {
	Given bool
	Value *T
}

// UnmarshalJSON implements json.Unmarshaler.
func (s *Setting[T]) UnmarshalJSON(text []byte) error {
	s.Given = true
	return unmarshalStrictly(text, &s.Value)
}

// MarshalJSON implements json.Marshaler.
func (s Setting[T]) MarshalJSON() ([]byte, error) { return json.Marshal(s.Value) }

func (s Setting[T]) over(old *T) *T {
	if s.Given {
		return s.Value
	}
	return old
}

// unmarshalStrictly refuses unknown fields, which a decoder's setting does not do inside an Unmarshaler.
func unmarshalStrictly(text []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}
