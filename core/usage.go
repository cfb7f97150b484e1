package core

import "time"

// Usage is what a sandbox takes.
type Usage struct {
	// CPUSeconds is all that its programs have used since it booted.
	CPUSeconds float64 `json:"cpu_seconds"`
	// CPUPercent is what they use now, where 100 is one CPU.
	CPUPercent      float64 `json:"cpu_percent"`
	MemoryUsedBytes int64   `json:"memory_used_bytes"`
	DiskUsedBytes   int64   `json:"disk_used_bytes"`
}

// Sample is a sandbox's usage at one time. Its CPUPercent is since the sample before.
type Sample struct {
	Usage
	At time.Time
}

// Capacity is a host's room, in bytes where it is memory or disk.
type Capacity struct {
	CPUs                    int
	Load                    float64 // over the last minute
	Memory, MemoryAvailable int64
	Disk, DiskAvailable     int64
	Draining                bool
}
