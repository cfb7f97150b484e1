package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"emberbox/core"
)

func TestCLINetworkAndSecrets(t *testing.T) {
	cli, w, key, second := newOperator(t), freshWorld(t), newKey(), newKey()
	t.Cleanup(func() { cli.Try("secret", "rm", "acme", "OPENAI_API_KEY", "AWS_SECRET_ACCESS_KEY") })
	piped := func(text string) operator {
		other := cli
		other.Stdin = text
		return other
	}
	piped("old").Prints("good.test", "secret", "set", "acme", "--host", "good.test", "--header", "Authorization: Token")
	piped(key+"\r\n").Prints("good.test", "secret", "set", "acme", "--host", "good.test", "--header", "Authorization: Token ")

	// As Windows saves it.
	dotenv, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(
		"# keys\r\nexport OPENAI_API_KEY = \"" + second + "\" # mine\r\n\r\nPORT=3000\r\nSTRIPE_API_KEY=\r\n" +
			"AWS_ACCESS_KEY_ID=AKIAEXAMPLE\r\nAWS_SECRET_ACCESS_KEY='a/b+c'")
	stdout, stderr, code := piped(dotenv).Try("secret", "import", "-")
	if code != 0 || strings.Count(stdout, "\n") != 3 ||
		!strings.Contains(stderr, "PORT") || !strings.Contains(stderr, "STRIPE_API_KEY") {
		t.Errorf("import: exit %d: %s%s", code, stdout, stderr)
	}
	cli.Prints("api.openai.com", "secret", "ls")

	b := cli.server.client(t).own(cli.create("locked", "--allow", "good.test", "--secret", "KEY=acme"))
	cli.Prints("OPENAI_API_KEY", "secret", "bind", "locked", "OPENAI_API_KEY")
	b.fetches("https://api.openai.com", "Could not resolve host")
	cli.Prints("api.openai.com", "network", "log", "locked", "--blocked")
	cli.Prints("allow  good.test\nallow  POST https://api.openai.com/v1/\n",
		"network", "allow", "locked", "POST https://api.openai.com/v1/")
	b.sh(`curl -d x -H "Authorization: Bearer $OPENAI_API_KEY" https://api.openai.com/v1/responses --next ` +
		withKey + "https://good.test/acme")
	if w.gotKey(t, "/v1/responses", second); w.got(t, "/acme").Header.Get("Authorization") != "Token "+key {
		t.Errorf("acme got %v", w.got(t, "/acme").Header)
	}
	cli.Prints("POST api.openai.com/v1/responses 200 with a secret", "network", "log", "locked")
	cli.Fails(1, "is not in the allow list", "network", "deny", "locked", "other.test")
	cli.Run("pause", "locked")
	cli.Prints("deny  0.0.0.0/0", "network", "deny", "locked", "GOOD.test", "POST https://api.openai.com/v1")
	cli.Prints("KEY=acme", "inspect", "locked")
	cli.Prints("unbound KEY", "secret", "unbind", "locked", "KEY")
	cli.Run("rm", "locked")
	cli.Prints(`"path":"/acme"`, "network", "log", b.ID, "--all", "--json")
}

func TestSlowMasterKeyRotates(t *testing.T) {
	s, w, key := private(t, 8*core.GiB), freshWorld(t), newKey()
	cli, path := s.operator(t), filepath.Join(s.Data, "master.key")
	b := s.client(t).create(object{"credentials": object{"OPENAI_API_KEY": key}})
	const call = `-H "Authorization: Bearer $OPENAI_API_KEY" https://api.openai.com/`
	cli.Fails(1, "stop it first", "rotate-key")
	must(t, s.stop())
	old, err := os.ReadFile(path)
	must(t, err)
	cli.Fails(1, "nothing is lost", "rotate-key", "--lost")
	cli.Run("rotate-key")
	s.start(t)
	b.fetches(call+"rotated", "hello")
	w.gotKey(t, "/rotated", key)

	// Without its key the server changes nothing, until it is told that the key is gone for good.
	must(t, s.stop(), os.WriteFile(path, old, 0o600))
	cli.Fails(1, "is not this database's master key", "serve", "--listen", "127.0.0.1:0")
	must(t, os.Remove(path))
	cli.Fails(1, "rotate-key --lost", "serve", "--listen", "127.0.0.1:0")
	cli.Run("rotate-key", "--lost", "--yes")
	s.start(t)
	b = s.client(t).own(b.get())
	b.pause()
	b.resume()
	b.fetches(call+"lost", "credential_revoked")
}
