package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"unicode"

	"golang.org/x/term"
)

// escapes matches whole sequences, so that colours leave no litter. It is dropping the controls that makes text safe.
var escapes = regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|\][^\a\x1b\n]*(\a|\x1b\\)|[ -/]*[0-~])`)

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// plain returns text that cannot steer a terminal.
func plain(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, lineEnds.Replace(escapes.ReplaceAllString(text, "")))
}

// clip cuts text to a number of characters.
func clip(text string, most int) string {
	if short := fmt.Sprintf("%.*s", most, text); short == text {
		return text
	}
	return fmt.Sprintf("%.*s…", most-1, text)
}

func oneLine(text string) string { return strings.Join(strings.Fields(plain(text)), " ") }

// highControls are those that JSON may leave as they are.
var highControls = regexp.MustCompile(`[\x{7f}-\x{9f}]`)

func printJSONLine(value any) error {
	text, err := json.Marshal(value)
	if err == nil {
		_, err = fmt.Println(highControls.ReplaceAllStringFunc(string(text), func(control string) string { return fmt.Sprintf(`\u%04x`, []rune(control)[0]) }))
	}
	return err
}

// style is a terminal's code for a look.
type style int

const (
	bold  style = 1
	dim   style = 2
	red   style = 31
	green style = 32
)

// screen is a stream for people to read, which has colour only if it is a terminal.
type screen struct {
	file   *os.File
	colour bool
}

func screenOf(file *os.File) screen {
	return screen{file, term.IsTerminal(int(file.Fd())) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

func (s screen) width() int {
	if columns, _, err := term.GetSize(int(s.file.Fd())); err == nil && columns >= 20 {
		return columns
	}
	return 160
}

// say prints text, made plain, on lines of its own.
func (s screen) say(look style, text string) {
	if text = strings.TrimRight(plain(text), "\n"); s.colour {
		text = fmt.Sprintf("\x1b[%dm%s\x1b[0m", look, text)
	}
	fmt.Fprintln(s.file, text)
}
