package image

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/cavaliergopher/cpio"
	"github.com/klauspost/compress/zstd"

	"emberbox/core"
	"emberbox/vm/guest/wire"
	"emberbox/vm/store"
	"emberbox/vm/tool"
)

// bootModules are what a guest needs to find its disk and network, in the order that they load.
var bootModules = []string{
	"drivers/virtio/virtio_mmio", "drivers/block/virtio_blk",
	"net/core/failover", "drivers/net/net_failover", "drivers/net/virtio_net",
}

func bootModuleFile(i int) string {
	return fmt.Sprintf("%d-%s.ko.xz", i, filepath.Base(bootModules[i]))
}

// buildKernel takes Debian's cloud kernel apart: the ELF image, the modules for
// the initramfs, and a disk with all the modules.
func (a Assets) buildKernel(ctx context.Context, dir string) error {
	tree := filepath.Join(dir, "tree")
	if err := a.Bootstrap(ctx, tree, "extract", "linux-image-cloud-amd64"); err != nil {
		return err
	}
	found, _ := filepath.Glob(filepath.Join(tree, "usr/lib/modules/*"))
	if len(found) != 1 {
		return fmt.Errorf("the kernel's package holds %d versions instead of one", len(found))
	}
	modules := found[0]
	version := filepath.Base(modules)
	bzImage, err := os.ReadFile(filepath.Join(tree, "boot", "vmlinuz-"+version))
	if err != nil {
		return err
	}
	kernel, err := extractELF(bzImage)
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, store.KernelFile), kernel, store.ReadOnly); err != nil {
		return err
	}
	for i, name := range bootModules {
		module := filepath.Join(modules, "kernel", name+".ko.xz")
		if err := os.Link(module, filepath.Join(dir, bootModuleFile(i))); err != nil {
			return err
		}
	}
	if _, err := tool.Depmod.Run(ctx, "--basedir", filepath.Join(tree, "usr"), version); err != nil {
		return err
	}
	disk := filepath.Join(dir, store.ModulesFile)
	if err := MakeDisk(ctx, modules, disk, 128*core.MiB, "-O", "^has_journal"); err != nil {
		return err
	}
	return removeTree(tree)
}

// extractELF returns the uncompressed kernel inside a bzImage, which is what both VMMs load.
func extractELF(bzImage []byte) ([]byte, error) {
	// Offsets in the x86 boot protocol's header.
	const (
		setupSectors  = 0x1f1
		magic         = 0x202
		payloadOffset = 0x248
		payloadLength = 0x24c
		headerEnd     = 0x250
	)
	if len(bzImage) < headerEnd || !bytes.HasPrefix(bzImage[magic:], []byte("HdrS")) {
		return nil, errors.New("the kernel is not a bzImage")
	}
	start := (int(bzImage[setupSectors])+1)*512 + int(binary.LittleEndian.Uint32(bzImage[payloadOffset:]))
	// The payload ends with its uncompressed size.
	end := start + int(binary.LittleEndian.Uint32(bzImage[payloadLength:])) - 4
	if end <= start || end > len(bzImage) {
		return nil, errors.New("the kernel's bzImage is cut short")
	}
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(core.GiB))
	if err != nil {
		return nil, err
	}
	defer decoder.Close()
	kernel, err := decoder.DecodeAll(bzImage[start:end], nil)
	if err != nil {
		return nil, fmt.Errorf("decompress the kernel: %w", err)
	}
	return kernel, nil
}

// assembleBoot makes a directory of store.BootFiles.
func (a Assets) assembleBoot(dir string, agent []byte) error {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	for _, name := range []string{store.KernelFile, store.ModulesFile} {
		if err := store.Import(a.Path(kernelAsset, name), filepath.Join(dir, name), store.ReadOnly); err != nil {
			return err
		}
	}
	return store.Create(filepath.Join(dir, store.InitrdFile), store.ReadOnly, func(file *os.File) error {
		return a.writeInitrd(file, agent)
	})
}

func (a Assets) writeInitrd(file *os.File, agent []byte) error {
	archive := cpio.NewWriter(file)
	add := func(name string, mode cpio.FileMode, content []byte) error {
		if err := archive.WriteHeader(&cpio.Header{Name: name, Mode: mode, Size: int64(len(content))}); err != nil {
			return err
		}
		_, err := archive.Write(content)
		return err
	}
	if err := add("init", cpio.TypeReg|0o755, agent); err != nil {
		return err
	}
	authorities, err := os.ReadFile(a.Path(baseAsset, authoritiesFile))
	if err != nil {
		return err
	}
	if err := add(wire.PublicAuthoritiesFile, cpio.TypeReg|0o644, authorities); err != nil {
		return err
	}
	if err := add("modules", cpio.TypeDir|0o755, nil); err != nil {
		return err
	}
	for i := range bootModules {
		module, err := os.ReadFile(a.Path(kernelAsset, bootModuleFile(i)))
		if err != nil {
			return err
		}
		if err := add("modules/"+bootModuleFile(i), cpio.TypeReg|0o644, module); err != nil {
			return err
		}
	}
	return archive.Close()
}
