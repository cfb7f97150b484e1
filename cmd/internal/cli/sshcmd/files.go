package sshcmd

import (
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/crypto/ssh"

	"emberbox/cmd/internal/cli/command"
	"emberbox/cmd/internal/client"
	"emberbox/internal/draft"
)

// hostKeyAlias is the one name under which ssh knows the host key. The key is the proxy's, and so the same for every sandbox.
const hostKeyAlias = "emberbox"

// files is the private directory, beside the CLI's config, that has what ssh and the proxy need.
type files struct{ dir string }

func filesOf(console command.Console) (files, error) {
	if console.ConfigDir == "" {
		return files{}, errors.New("there is no home directory in which to keep a host key; set HOME")
	}
	return files{filepath.Join(filepath.Dir(client.ConfigPath(console.ConfigDir)), "ssh")}, nil
}

func (f files) hostKey() string    { return filepath.Join(f.dir, "host_key") }
func (f files) knownHosts() string { return filepath.Join(f.dir, "known_hosts") }
func (f files) server() string     { return filepath.Join(f.dir, "server.json") }

// prepareHostKey makes a host key unless there is one, and has ssh trust it.
func (f files) prepareHostKey() error {
	if _, err := os.Stat(f.hostKey()); errors.Is(err, fs.ErrNotExist) {
		if err := f.makeHostKey(); err != nil {
			return err
		}
	}
	key, err := readHostKey(f.hostKey())
	if err != nil {
		return err
	}
	trusted := hostKeyAlias + " " + string(ssh.MarshalAuthorizedKey(key.PublicKey()))
	if known, _ := os.ReadFile(f.knownHosts()); string(known) == trusted {
		return nil
	}
	return draft.WriteFile(f.knownHosts(), []byte(trusted), 0o600)
}

func (f files) makeHostKey() error {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	block, err := ssh.MarshalPrivateKey(key, hostKeyAlias)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(f.dir, 0o700); err != nil {
		return err
	}
	file, err := draft.New(f.hostKey(), 0o600)
	if err != nil {
		return err
	}
	defer file.Discard()
	if err := pem.Encode(file, block); err != nil {
		return err
	}
	if err := file.Sync(); err != nil {
		return err
	}
	// A link replaces nothing, so commands that start together all use the first one's key.
	if err := os.Link(file.Name(), f.hostKey()); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

func readHostKey(name string) (ssh.Signer, error) {
	text, err := os.ReadFile(name)
	if err != nil {
		return nil, fmt.Errorf("%w; run emberbox ssh-config", err)
	}
	key, err := ssh.ParsePrivateKey(text)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w; delete it, and run emberbox ssh-config", name, err)
	}
	return key, nil
}
