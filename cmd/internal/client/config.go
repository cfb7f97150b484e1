package client

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"emberbox/internal/draft"
)

const defaultURL = "http://127.0.0.1:8080"

// Config says which server to call, and as whom.
type Config struct {
	URL    string `json:"url"`
	APIKey string `json:"api_key"`
}

// ConfigPath is where the config is, in a user's configuration directory.
func ConfigPath(dir string) string { return filepath.Join(dir, "emberbox", "config.json") }

// ReadConfig reads a config file. A missing one is empty.
func ReadConfig(path string) (config Config, err error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return config, nil
	}
	if err == nil {
		err = json.Unmarshal(text, &config)
	}
	if err != nil {
		const cure = "delete it and restart the server, or set EMBERBOX_URL and EMBERBOX_API_KEY"
		return Config{}, fmt.Errorf("read %s: %w; %s", path, err, cure)
	}
	return config, nil
}

// Write saves the config where only its owner can read it.
func (c Config) Write(path string) error {
	text, err := json.MarshalIndent(c, "", "  ")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return draft.WriteFile(path, append(text, '\n'), 0o600)
}

// Lookup is where a user's server and key are found.
type Lookup struct {
	Getenv func(name string) string
	// ConfigDir is the user's configuration directory. It is empty for a user who has none.
	ConfigDir string
}

func (l Lookup) saved() (Config, error) {
	if l.ConfigDir == "" {
		return Config{}, nil
	}
	return ReadConfig(ConfigPath(l.ConfigDir))
}

// ReplaceSavedKey gives the user's config file a key's new text, if it has the old one.
func (l Lookup) ReplaceSavedKey(old, text string) error {
	saved, err := l.saved()
	if err != nil || strings.TrimSpace(saved.APIKey) != old {
		return err
	}
	saved.APIKey = text
	return saved.Write(ConfigPath(l.ConfigDir))
}

// Config lays EMBERBOX_URL and EMBERBOX_API_KEY over the user's config file.
func (l Lookup) Config() (Config, error) {
	c, err := l.Server()
	if err == nil && c.APIKey == "" {
		err = fmt.Errorf("no API key for %s; start the server with make run or sudo emberbox serve, "+
			"which saves one for you, or set EMBERBOX_API_KEY", c.URL)
	}
	return c, err
}

// Server is Config for a call that needs no key.
func (l Lookup) Server() (Config, error) {
	given := Config{URL: strings.TrimSpace(l.Getenv("EMBERBOX_URL")), APIKey: strings.TrimSpace(l.Getenv("EMBERBOX_API_KEY"))}
	if given.URL != "" && given.APIKey != "" {
		return given.over(Config{})
	}
	saved, err := l.saved()
	if err != nil {
		return Config{}, err
	}
	return given.over(saved)
}

// over fills in what c lacks from the saved config.
func (c Config) over(saved Config) (_ Config, err error) {
	if c.URL, err = cleanURL(cmp.Or(c.URL, saved.URL, defaultURL)); err != nil {
		return c, err
	}
	// The saved key goes to no server but its own.
	savedURL, _ := cleanURL(saved.URL)
	if c.APIKey == "" && strings.Replace(c.URL, "//localhost:", "//127.0.0.1:", 1) == savedURL {
		c.APIKey = strings.TrimSpace(saved.APIKey)
	}
	return c, nil
}

func cleanURL(text string) (string, error) {
	parsed, err := url.Parse(strings.TrimSpace(text))
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return "", fmt.Errorf("the server's URL must start with http:// or https://, as %s does; EMBERBOX_URL is %q",
			defaultURL, text)
	}
	parsed.Host = strings.ToLower(parsed.Host)
	return strings.TrimRight(parsed.String(), "/"), nil
}
