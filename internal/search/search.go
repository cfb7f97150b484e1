// Package search checks the text that a list is searched for, the same way for every list and front end.
package search

import (
	"strings"
	"unicode/utf8"

	"emberbox/core"
)

// MaxLength is how many characters a search may have. It is well over any name's, and SQLite refuses far longer ones.
const MaxLength = 1000

// Check returns a core.BadRequest for a search that no database could make.
func Check(text string) error {
	if n := utf8.RuneCountInString(text); n > MaxLength {
		return core.Errorf(core.BadRequest,
			"a search may have %d characters at most, not %d; give a part of the name", MaxLength, n)
	}
	// SQLite would take the pattern to end there, and so match everything.
	if strings.ContainsRune(text, 0) {
		return core.Errorf(core.BadRequest, "the search holds a NUL; remove it")
	}
	return nil
}

// maxWords is how many words of a search are looked for apart.
const maxWords = 16

// Words splits a search at its spaces. Whatever follows the first maxWords-1 words stays together, as one phrase.
func Words(text string) []string {
	words := strings.Fields(text)
	if len(words) <= maxWords {
		return words
	}
	return append(words[:maxWords-1], strings.Join(words[maxWords-1:], " "))
}
