package setup

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"

	"emberbox/vm/image"
	"emberbox/vm/qemu"
	"emberbox/vm/tool"
)

func neededTools(driver string, assets image.Assets) []tool.Program {
	programs := []tool.Program{tool.Mount, tool.Losetup, tool.MkfsXFS, tool.GrowXFS}
	if driver == qemu.Name {
		programs = append(programs, tool.QEMU)
	}
	if !assets.Built() {
		programs = append(programs, tool.Mmdebstrap, tool.MkfsExt4, tool.Depmod)
	}
	return programs
}

func missingPackages(programs []tool.Program) (packages []string) {
	for _, program := range programs {
		if _, err := program.Path(); err != nil && !slices.Contains(packages, program.Package) {
			packages = append(packages, program.Package)
		}
	}
	return packages
}

// installTools installs the packages of the programs that the host lacks.
func installTools(ctx context.Context, progress io.Writer, programs []tool.Program) error {
	packages := missingPackages(programs)
	if len(packages) == 0 {
		return nil
	}
	names := strings.Join(packages, " ")
	fmt.Fprintf(progress, "==> Installing %s\n", names)
	apt := func(args ...string) error {
		// A new machine's own first upgrade may still hold the lock.
		cmd := exec.CommandContext(ctx, "apt-get", append([]string{"-q", "-o", "DPkg::Lock::Timeout=600"}, args...)...)
		cmd.Env = append(os.Environ(), "DEBIAN_FRONTEND=noninteractive")
		cmd.Stdout, cmd.Stderr = progress, progress
		return cmd.Run()
	}
	// One broken third-party source fails the update, and need not fail the install.
	_ = apt("update")
	if err := apt(append([]string{"install", "-y", "--no-install-recommends"}, packages...)...); err != nil {
		return fmt.Errorf("the host lacks %s, and apt-get failed: %w; install those packages and try again", names, err)
	}
	return nil
}
