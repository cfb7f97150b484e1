package sshcmd

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/kballard/go-shellquote"

	"emberbox/cmd/internal/cli/command"
	"emberbox/cmd/internal/sshd"
)

// prepareOptions returns the settings with which ssh reaches sandboxes, and makes the files that they name.
// The proxy is also given proxyFlags.
func prepareOptions(console command.Console, proxyFlags ...string) ([]string, error) {
	files, err := filesOf(console)
	if err != nil {
		return nil, err
	}
	if err := files.prepareHostKey(); err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	proxy := append([]string{self, proxyName, "--host-key", files.hostKey()}, proxyFlags...)
	return []string{
		"ProxyCommand " + proxyLine(proxy),
		"User " + sshd.DefaultUser,
		"HostKeyAlias " + hostKeyAlias,
		`UserKnownHostsFile "` + withoutTokens(filepath.ToSlash(files.knownHosts())) + `"`,
		"StrictHostKeyChecking yes",
		"ForwardAgent no",
		"ForwardX11 no",
		// It only has to cross a pipe, and this is the fastest.
		"Ciphers aes128-gcm@openssh.com",
	}, nil
}

// proxyLine quotes a command, and adds the host's name. A shell runs the line, except on Windows.
func proxyLine(words []string) string {
	if runtime.GOOS == "windows" {
		return withoutTokens(`"`+strings.Join(words, `" "`)+`"`) + ` -- "%h"`
	}
	return withoutTokens(shellquote.Join(words...)) + " -- '%h'"
}

// withoutTokens keeps ssh from expanding a path's percent signs.
func withoutTokens(text string) string { return strings.ReplaceAll(text, "%", "%%") }
