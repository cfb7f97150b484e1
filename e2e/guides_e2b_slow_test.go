//go:build slow && !firecracker

package e2e

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/kballard/go-shellquote"
)

// hasE2BSDK gives the reader a python3 with E2B's SDK, and a server that is as good as one with a real domain.
// The guide sets E2B's variables itself.
func (r *reader) hasE2BSDK() {
	u := newE2BUser(r.t, shared(r.t))
	r.hasE2BProgram(u, "python3", string(e2bPython))
	for _, variable := range u.env {
		if strings.HasPrefix(variable, "SSL_CERT_FILE=") {
			r.env = append(r.env, variable)
		}
	}
	shared(r.t).bareOperator(r.t).dropsTemplate("site")
}

// hasHarbor gives the reader Harbor, and the default local server.
func (r *reader) hasHarbor() {
	u := newE2BUser(r.t, shared(r.t)).onLaptop()
	r.hasE2BProgram(u, "harbor", "harbor/bin/harbor")
	r.env = append(r.env, "LITELLM_LOCAL_MODEL_COST_MAP=true")
	offerUbuntu(r.t)
}

// hasE2BProgram puts a program of .tools/e2b beside the reader's CLI. It resolves names as the user's programs do.
func (r *reader) hasE2BProgram(u e2bUser, name, path string) {
	command := shellquote.Join(u.command(e2bTool(r.t, path)).Args...)
	bin := filepath.Dir(r.sh("command -v emberbox"))
	must(r.t, os.WriteFile(filepath.Join(bin, name), []byte("#!/bin/sh\nexec "+command+` "$@"`), 0o755))
}
