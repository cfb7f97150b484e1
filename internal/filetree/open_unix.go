//go:build unix

package filetree

import "syscall"

// onlyPlain keeps an open from following a link, and from waiting on a pipe.
const onlyPlain = syscall.O_NOFOLLOW | syscall.O_NONBLOCK
