// Package archive streams sparse files that share blocks, for backups and exports.
//
// Users keep these files for years, so every format that was released stays readable. Format 1 is a
// line of text, "emberbox KIND 1\n", and then records, compressed with Zstandard in a window of up to
// 8 MiB. A record is a letter and its fields; numbers are unsigned varints, as in encoding/binary:
//
//	f  mode, size, length, name      begins a file, which is all zeros but for the pieces that follow
//	d  offset, length, bytes         a piece of it, of up to 1 MiB
//	c  offset, length, file, offset  a piece that an earlier file, counted from 0, has too
//	s  SHA-256                       ends the file
//	e  SHA-256                       ends the archive
//
// Each sum covers the line and all the records so far, up to its own letter. Pieces come in order, and are
// made of whole 4 KiB blocks unless they end their file. docs/operations/backup.md lists the files of each kind.
//
// A Reader trusts nothing. Its caller must still judge each file's name, mode and size before taking it.
package archive

import "emberbox/core"

// Kind is what an archive is for.
type Kind string

// The kinds.
const (
	Backup Kind = "backup"
	Export Kind = "export"
)

const magic = "emberbox "

// Magic is how every archive of the kind begins, whatever its format.
func (k Kind) Magic() string { return magic + string(k) + " " }

const (
	format       = 1
	blockBytes   = 4096
	maxDataBytes = core.MiB
	maxNameBytes = 1024
	windowBytes  = 8 * core.MiB
)

const (
	fileRecord = 'f'
	dataRecord = 'd'
	copyRecord = 'c'
	sumRecord  = 's'
	endRecord  = 'e'
)
