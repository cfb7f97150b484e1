// Package property runs property tests that give the same result every time.
package property

import (
	"flag"
	"testing"

	"pgregory.net/rapid"
)

// Check checks a property on inputs from a fixed seed, unless -rapid.seed names another.
func Check(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		_ = seed.Set("1")
	}
	rapid.Check(t, property)
}
