package compat

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

var (
	//go:embed preload.js
	nodeScript []byte
	//go:embed sitecustomize.py
	pythonScript []byte
)

// systemBundles are where Linux distributions keep the authorities that they trust.
var systemBundles = []string{
	"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
}

type variables map[string]string

// environment writes the files that a program needs, and returns the user's variables with those that lead to the relay.
func (rl *relay) environment(given []string) (all []string, err error) {
	env := variables{}
	for _, pair := range given {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	env["SUPERSERVE_BASE_URL"] = "https://" + controlHost
	env["SUPERSERVE_API_KEY"] = rl.standIns.issue(rl.server.APIKey)
	rl.e2b.addVariables(env)
	env.useProxy(rl.proxy.String())
	if err := rl.addAuthority(env); err != nil {
		return nil, err
	}
	if err := rl.addScripts(env); err != nil {
		return nil, err
	}
	for name, value := range env {
		all = append(all, name+"="+value)
	}
	slices.Sort(all)
	return all, nil
}

// useProxy sends HTTPS to a proxy, and takes away each exception that some client would apply to
// a relayed name. The relay has the user's own settings, and applies those to what it passes on.
func (env variables) useProxy(proxy string) {
	for _, name := range []string{"no_proxy", "NO_PROXY"} {
		if env[name] == "" {
			continue
		}
		entries := strings.FieldsFunc(env[name], func(r rune) bool { return r == ',' || r == ' ' })
		if slices.Contains(entries, "*") {
			for _, unused := range []string{"http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"} {
				delete(env, unused)
			}
		}
		env[name] = strings.Join(slices.DeleteFunc(entries, exemptsRelayed), ",")
	}
	// Python's websockets looks at the last of these first.
	env["HTTPS_PROXY"], env["https_proxy"], env["wss_proxy"] = proxy, proxy, proxy
}

// exemptsRelayed reads an entry of NO_PROXY as the loosest clients do: as the end of a name, with any scheme and port.
func exemptsRelayed(entry string) bool {
	if _, rest, ok := strings.Cut(entry, "://"); ok {
		entry = rest
	}
	if strings.Count(entry, ":") == 1 {
		entry, _, _ = strings.Cut(entry, ":")
	}
	entry = strings.Trim(strings.ToLower(entry), "*.")
	return isRelayed(entry) || slices.ContainsFunc(domains, func(domain string) bool { return strings.HasSuffix(domain, entry) })
}

// addAuthority points each variable that names trusted authorities at a copy of them, with the relay's own added.
func (rl *relay) addAuthority(env variables) error {
	var system string
	for _, path := range systemBundles {
		if _, err := os.Stat(path); err == nil {
			system = cmp.Or(system, path)
		}
	}
	openSSL := cmp.Or(env["SSL_CERT_FILE"], system+":"+env["SSL_CERT_DIR"])
	for name, paths := range map[string]string{
		"NODE_EXTRA_CA_CERTS": env["NODE_EXTRA_CA_CERTS"],
		"SSL_CERT_FILE":       openSSL,
		"CURL_CA_BUNDLE":      cmp.Or(env["CURL_CA_BUNDLE"], openSSL),
		"REQUESTS_CA_BUNDLE":  cmp.Or(env["REQUESTS_CA_BUNDLE"], env["CURL_CA_BUNDLE"], openSSL),
	} {
		bundle := readAuthorities(paths)
		// Each variable but Node's replaces a client's own list of authorities, which is better kept than emptied.
		if bundle == nil && name != "NODE_EXTRA_CA_CERTS" {
			continue
		}
		env[name] = filepath.Join(rl.dir, strings.ToLower(name)+".pem")
		if err := os.WriteFile(env[name], append(bundle, rl.ca...), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// readAuthorities joins the files in a list of files and directories. Like OpenSSL, it passes over what it cannot read.
func readAuthorities(paths string) (bundle []byte) {
	for _, path := range filepath.SplitList(paths) {
		files := []string{path}
		entries, _ := os.ReadDir(path)
		for _, entry := range entries {
			// OpenSSL trusts only the files that are named for a hash.
			if hashed, _ := filepath.Match("????????.[0-9]", entry.Name()); hashed {
				files = append(files, filepath.Join(path, entry.Name()))
			}
		}
		for _, file := range files {
			if text, err := os.ReadFile(file); err == nil {
				bundle = append(append(bundle, text...), '\n')
			}
		}
	}
	return bundle
}

// addScripts has Node, Bun and Python each load a script before the program.
func (rl *relay) addScripts(env variables) error {
	script := filepath.Join(rl.dir, "preload.cjs")
	env["NODE_OPTIONS"] = strings.TrimSpace(fmt.Sprintf("--require=%s %s", script, env["NODE_OPTIONS"]))
	env["BUN_OPTIONS"] = strings.TrimSpace(fmt.Sprintf("--preload=%s %s", script, env["BUN_OPTIONS"]))
	// An empty entry would mean the working directory.
	env["PYTHONPATH"] = strings.Join(append([]string{rl.dir}, filepath.SplitList(env["PYTHONPATH"])...), ":")
	settings, err := json.Marshal(map[string]any{
		"domains": domains, "port": rl.secure.Port, "proxy": rl.proxy.String(), "ca": string(rl.ca),
	})
	if err != nil {
		return err
	}
	files := map[string][]byte{
		filepath.Base(script): nodeScript, "sitecustomize.py": pythonScript, "relay.json": settings, "badge.pem": rl.badge,
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(rl.dir, name), content, 0o600); err != nil {
			return err
		}
	}
	return nil
}
