package trust

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"emberbox/vm/guest/smallfile"
)

// chromiumNames are the programs that are built from Chromium, as distributions, Playwright and Puppeteer call them.
var chromiumNames = []string{
	"chromium", "chromium-browser", "chromium-headless-shell", "chrome", "chrome-headless-shell", "headless_shell",
	"msedge", "brave", "electron",
}

// nssModule has NSS open one more database, for reading. It has no keys, so nothing in it needs a signature.
const nssModule = `library=libsoftokn3.so
name=Emberbox
parameters=configdir='sql:%s' tokenDescription='Emberbox' flags=readOnly,noKeyDB,noModDB
`

// PrepareChromium makes a Chromium that has these variables trust the NSS database in a directory.
//
// It adds that database to the user's list of NSS modules, and leaves the user's own database as it is. Chromium's
// CACertificates policy would not do: the headless shell, which Playwright runs, does not read it.
func PrepareChromium(env []string, database string) error {
	dir := userNSSDir(env)
	list := filepath.Join(dir, "pkcs11.txt")
	modules, err := smallfile.Read(list)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	module := fmt.Sprintf(nssModule, database)
	if bytes.Contains(modules, []byte(module)) {
		return nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	// An empty line ends a module. NSS adds the user's own database to a list that lacks it.
	text := fmt.Sprintf("%s\n\n%s\n", bytes.TrimSpace(modules), module)
	return smallfile.Replace(list, bytes.TrimLeft([]byte(text), "\n"), 0o600)
}

// userNSSDir is where Chromium will look. From version 146 it has a new place, but uses the old one if that exists.
func userNSSDir(env environment) string {
	home := cmp.Or(env.get("HOME"), "/tmp")
	oldPlace := filepath.Join(home, ".pki/nssdb")
	newPlace := filepath.Join(cmp.Or(env.get("XDG_DATA_HOME"), filepath.Join(home, ".local/share")), "pki/nssdb")
	if !isDir(oldPlace) && isDir(newPlace) {
		return newPlace
	}
	return oldPlace
}
