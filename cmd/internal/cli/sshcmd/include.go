package sshcmd

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"emberbox/internal/draft"
)

const (
	settingsName = "emberbox.config"
	includeLine  = "Include ~/.ssh/" + settingsName
	// byteOrderMark is how some of Windows's editors begin a file.
	byteOrderMark = "\ufeff"
)

// withInclude puts the line at the top. Below a Host line it would apply only to that host, and ssh takes the first
// value that it finds for a setting.
func withInclude(config string) string {
	rest, marked := strings.CutPrefix(withoutInclude(config), byteOrderMark)
	line := includeLine + "\n"
	if strings.Contains(rest, "\r\n") {
		line = includeLine + "\r\n"
	}
	if marked {
		line = byteOrderMark + line
	}
	return line + rest
}

func withoutInclude(config string) string {
	rest, marked := strings.CutPrefix(config, byteOrderMark)
	var kept strings.Builder
	if marked {
		kept.WriteString(byteOrderMark)
	}
	for line := range strings.Lines(rest) {
		if !strings.EqualFold(strings.Join(strings.Fields(line), " "), includeLine) {
			kept.WriteString(line)
		}
	}
	return kept.String()
}

// editFile replaces a file's text whole or not at all, and keeps its mode. It writes through a link, as many people keep
// their settings in a repository. A missing file counts as empty.
func editFile(name string, edit func(string) string) error {
	target, err := filepath.EvalSymlinks(name)
	if _, linkErr := os.Lstat(name); errors.Is(linkErr, fs.ErrNotExist) {
		if text := edit(""); text != "" {
			return draft.WriteFile(name, []byte(text), 0o600)
		}
		return nil
	}
	if err != nil {
		return err
	}
	info, err := os.Stat(target)
	if err != nil {
		return err
	}
	before, err := os.ReadFile(target)
	if err != nil {
		return err
	}
	after := edit(string(before))
	if after == string(before) {
		return nil
	}
	return draft.WriteFile(target, []byte(after), info.Mode().Perm())
}
