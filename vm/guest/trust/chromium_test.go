package trust_test

import (
	"os"
	"strings"
	"testing"

	"emberbox/vm/guest/trust"
)

func TestChromiumIsPointedAtTheDatabaseWhereItLooks(t *testing.T) {
	for name, c := range map[string]struct {
		existing []string
		xdg      string
		want     string
	}{
		"a new home":        {nil, "", "/.pki/nssdb"},
		"the new place":     {[]string{"/.local/share/pki/nssdb"}, "", "/.local/share/pki/nssdb"},
		"XDG_DATA_HOME":     {[]string{"/data/pki/nssdb"}, "/data", "/data/pki/nssdb"},
		"both of its homes": {[]string{"/.local/share/pki/nssdb", "/.pki/nssdb"}, "", "/.pki/nssdb"},
	} {
		t.Run(name, func(t *testing.T) {
			home := t.TempDir()
			for _, dir := range c.existing {
				must(t, os.MkdirAll(home+dir, 0o700))
			}
			env := []string{"HOME=" + home}
			if c.xdg != "" {
				env = append(env, "XDG_DATA_HOME="+home+c.xdg)
			}
			must(t, trust.PrepareChromium(env, "/ours"))
			if got := string(read(t, home+c.want+"/pkcs11.txt")); !strings.Contains(got, "configdir='sql:/ours'") {
				t.Errorf("got %q", got)
			}
		})
	}
}

func TestAUsersNSSModulesStay(t *testing.T) {
	const own = "library=opensc-pkcs11.so\nname=Smart cards"
	home := t.TempDir()
	put(t, home+"/.pki/nssdb/pkcs11.txt", []byte(own))
	for range 2 {
		must(t, trust.PrepareChromium([]string{"HOME=" + home}, "/ours"))
	}
	modules := strings.Split(strings.TrimSpace(string(read(t, home+"/.pki/nssdb/pkcs11.txt"))), "\n\n")
	if len(modules) != 2 || modules[0] != own || !strings.Contains(modules[1], "sql:/ours") {
		t.Errorf("got %q", modules)
	}
}
