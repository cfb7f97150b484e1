package vm

import "emberbox/core"

// Rates are what one guest may do in a second. Zero is no limit.
type Rates struct {
	// DiskBytes and DiskOperations count reads and writes together.
	DiskBytes, DiskOperations int64
	// NetworkBytes is for each direction. It counts the server's own traffic with the guest too, such as uploads.
	NetworkBytes int64
}

// DefaultRates are above what builds and downloads ask for, and below what a server's SSD can give.
var DefaultRates = Rates{DiskBytes: core.GiB, DiskOperations: 50_000, NetworkBytes: 512 * core.MiB}
