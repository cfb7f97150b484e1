package store

import (
	"math"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	fiemapIoctl = 0xc020660b // FS_IOC_FIEMAP
	fiemapBatch = 1024
)

// fiemap is the kernel's struct fiemap, with room for one batch of its struct fiemap_extent.
type fiemap struct {
	start, length          uint64
	flags, mapped, room, _ uint32
	extents                [fiemapBatch]extent
}

// extent is the kernel's struct fiemap_extent.
type extent struct {
	logical, physical, length uint64
	_                         [16]byte
	flags                     uint32
	_                         [12]byte
}

// each visits a file's extents, in order.
func (batch *fiemap) each(file *os.File, visit func(extent)) error {
	batch.start = 0
	for {
		batch.length = math.MaxUint64
		batch.room = fiemapBatch
		_, _, errno := unix.Syscall(unix.SYS_IOCTL, file.Fd(), fiemapIoctl, uintptr(unsafe.Pointer(batch)))
		if errno != 0 {
			return &os.PathError{Op: "map extents", Path: file.Name(), Err: errno}
		}
		for _, e := range batch.extents[:batch.mapped] {
			visit(e)
			batch.start = e.logical + e.length
		}
		if batch.mapped < fiemapBatch {
			return nil
		}
	}
}

// Extents returns where in a file each of its runs of adjacent blocks begins.
func Extents(file *os.File) (starts []int64, err error) {
	var logicalEnd, physicalEnd uint64
	err = new(fiemap).each(file, func(e extent) {
		// One run is reported in parts where only some of it is shared.
		if e.logical != logicalEnd || e.physical != physicalEnd {
			starts = append(starts, int64(e.logical))
		}
		logicalEnd = e.logical + e.length
		physicalEnd = e.physical + e.length
	})
	return starts, err
}
