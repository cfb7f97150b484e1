// Package tool runs the host's programs, and names the package to install for one that is missing.
package tool

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"strings"
)

// Program is a command on the host, with the Debian and Ubuntu package that has it.
type Program struct{ Name, Package string }

// The programs that Emberbox may need.
var (
	QEMU       = Program{"qemu-system-x86_64", "qemu-system-x86"}
	Mmdebstrap = Program{"mmdebstrap", "mmdebstrap"}
	Depmod     = Program{"depmod", "kmod"}
	MkfsExt4   = Program{"mkfs.ext4", "e2fsprogs"}
	MkfsXFS    = Program{"mkfs.xfs", "xfsprogs"}
	GrowXFS    = Program{"xfs_growfs", "xfsprogs"}
	Mount      = Program{"mount", "mount"}
	Losetup    = Program{"losetup", "mount"}
)

// Path finds the program, or says how to install it.
func (p Program) Path() (string, error) {
	path, err := exec.LookPath(p.Name)
	if err != nil {
		return "", fmt.Errorf("%s is not installed; run: sudo apt-get install %s", p.Name, p.Package)
	}
	return path, nil
}

// Run runs the program and returns its standard output. An error holds what it complained of.
func (p Program) Run(ctx context.Context, args ...string) (string, error) {
	path, err := p.Path()
	if err != nil {
		return "", err
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", p.Name, err, bytes.TrimSpace(stderr.Bytes()))
	}
	return strings.TrimSpace(string(out)), nil
}
