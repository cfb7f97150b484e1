package agent

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"emberbox/vm/guest/smallfile"
	"emberbox/vm/guest/trust"
	"emberbox/vm/guest/wire"
)

const (
	defaultLang = "C.UTF-8"
	// pathVariable holds a command's PATH a second time if that is not the template's, for a login shell to put back.
	pathVariable = "EMBERBOX_PATH"
	// profileFile sorts first, so that what the image's own scripts put before PATH stays before it.
	profileFile = "/etc/profile.d/00-emberbox.sh"
)

func templatePath() string { return cmp.Or(defaults.Env["PATH"], wire.DefaultPath) }

// environment returns a command's variables. Its own win over the template's, and those over the guest's.
func environment(who account, own []wire.Raw) map[string]string {
	hostname, _ := os.Hostname() // uname cannot fail
	env := map[string]string{
		"PATH": wire.DefaultPath, "LANG": defaultLang, "HOSTNAME": hostname,
		"HOME": who.Home, "USER": who.name, "LOGNAME": who.name,
	}
	if isShell(who.shell) {
		env["SHELL"] = who.shell
	}
	maps.Copy(env, trust.Variables())
	maps.Copy(env, defaults.Env)
	for _, pair := range own {
		key, value, _ := strings.Cut(string(pair), "=")
		env[key] = value
	}
	if env["PATH"] != templatePath() {
		env[pathVariable] = env["PATH"]
	}
	return env
}

// isShell is false for what a password file names to keep a user from logging in. Programs run whatever SHELL says.
func isShell(name string) bool {
	base := filepath.Base(name)
	return base != "nologin" && base != "false" && isProgram(name)
}

// loginProfile is the script that gives a login shell back its PATH, which /etc/profile replaces on Debian and Alpine.
// After su -, which drops every variable, the shell gets the template's.
func loginProfile(path, lang string) []byte {
	const script = `# Emberbox writes this at each boot, so that a login shell finds the programs that any other command finds.
emberbox_path=${%s:-%s}
case ":$PATH:" in
*":$emberbox_path:"*) ;;
*) export PATH="$emberbox_path${PATH:+:$PATH}" ;;
esac
unset emberbox_path
test -n "${LANG+set}" || export LANG=%s
`
	return fmt.Appendf(nil, script, pathVariable, quote(path), quote(lang))
}

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

func writeLoginProfile() error {
	return smallfile.Ensure(profileFile, loginProfile(templatePath(), cmp.Or(defaults.Env["LANG"], defaultLang)), 0o644)
}
