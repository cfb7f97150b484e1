package api

import "emberbox/core"

// Node is one machine of a fleet, as operators see it.
type Node struct {
	ID      string         `json:"id"`
	Name    string         `json:"name"`
	Status  core.NodeState `json:"status"`
	Address string         `json:"address"`
	Version string         `json:"version"`
	Kind    string         `json:"kind"`
	SeenAt  Time           `json:"seen_at"`

	Running  int `json:"running"`
	Paused   int `json:"paused"`
	Unstored int `json:"unstored"`

	Encryption  core.NodeEncryption `json:"encryption"`
	Unencrypted int                 `json:"unencrypted"`

	CPUs            int    `json:"cpus"`
	Memory          int64  `json:"memory_bytes"`
	MemoryAvailable int64  `json:"memory_available_bytes"`
	Disk            int64  `json:"disk_bytes"`
	DiskAvailable   int64  `json:"disk_available_bytes"`
	StoreError      string `json:"object_store_error,omitempty"`
}

// Evacuated is the answer of POST /nodes/{node}/drain.
type Evacuated struct {
	Moved int `json:"moved"`
}
