package jail

import (
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// dropBoundingSet keeps the calling thread's children from ever gaining a capability.
func dropBoundingSet() error {
	for capability := uintptr(0); ; capability++ {
		err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0)
		if errors.Is(err, unix.EINVAL) {
			return nil // past the kernel's last one
		}
		if err != nil {
			return fmt.Errorf("drop capability %d: %w", capability, err)
		}
	}
}

// filterCalls puts the calling thread and its children under storageFilter, and makes setuid programs useless to them.
// A VMM's own filter comes on top.
func filterCalls() error {
	raw, err := bpf.Assemble(storageFilter())
	if err != nil {
		return err
	}
	filter := make([]unix.SockFilter, len(raw))
	for i, instruction := range raw {
		filter[i] = unix.SockFilter{Code: instruction.Op, Jt: instruction.Jt, Jf: instruction.Jf, K: instruction.K}
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return fmt.Errorf("install a seccomp filter: %w", errno)
	}
	return nil
}

// storageFilter refuses the calls by which a writable file can take more of the disk than the limit on its length:
// extended attributes, blocks reserved past its end, and io_uring, which can do both unseen.
func storageFilter() []bpf.Instruction {
	const (
		x32Bit       = 0x4000_0000
		ioctlType    = 0xff00
		xfsIoctls    = 'X' << 8 // every file system takes those that reserve space
		btrfsIoctls  = 0x94 << 8
		punchingHole = unix.FALLOC_FL_PUNCH_HOLE | unix.FALLOC_FL_KEEP_SIZE
	)
	var (
		// These are fields of the kernel's struct seccomp_data.
		loadCall           = bpf.LoadAbsolute{Off: 0, Size: 4}
		loadArchitecture   = bpf.LoadAbsolute{Off: 4, Size: 4}
		loadSecondArgument = bpf.LoadAbsolute{Off: 24, Size: 4}

		allow = bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW}
		// VMMs take this error for a file system that lacks the feature, and do without.
		refuse = bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(unix.EOPNOTSUPP)}
	)
	type steps = []bpf.Instruction
	when := func(test bpf.JumpTest, value uint32, then ...bpf.Instruction) steps {
		return append(steps{bpf.JumpIf{Cond: test, Val: value, SkipFalse: uint8(len(then))}}, then...)
	}
	return slices.Concat(
		// The two 32-bit interfaces have other numbers for the same calls.
		steps{loadArchitecture},
		when(bpf.JumpNotEqual, unix.AUDIT_ARCH_X86_64, refuse),
		steps{loadCall},
		when(bpf.JumpBitsSet, x32Bit, refuse),

		when(bpf.JumpEqual, unix.SYS_SETXATTR, refuse),
		when(bpf.JumpEqual, unix.SYS_LSETXATTR, refuse),
		when(bpf.JumpEqual, unix.SYS_FSETXATTR, refuse),
		when(bpf.JumpEqual, unix.SYS_SETXATTRAT, refuse),
		when(bpf.JumpEqual, unix.SYS_IO_URING_SETUP, refuse),
		when(bpf.JumpEqual, unix.SYS_FALLOCATE, slices.Concat(
			steps{loadSecondArgument},
			when(bpf.JumpEqual, 0, allow),
			when(bpf.JumpEqual, unix.FALLOC_FL_ZERO_RANGE, allow),
			when(bpf.JumpEqual, punchingHole, allow),
			steps{refuse},
		)...),
		when(bpf.JumpEqual, unix.SYS_IOCTL, slices.Concat(
			steps{loadSecondArgument, bpf.ALUOpConstant{Op: bpf.ALUOpAnd, Val: ioctlType}},
			when(bpf.JumpEqual, xfsIoctls, refuse),
			when(bpf.JumpEqual, btrfsIoctls, refuse),
			steps{allow},
		)...),
		steps{allow},
	)
}
