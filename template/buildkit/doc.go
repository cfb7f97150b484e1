// Package buildkit builds a Dockerfile with real BuildKit, in a guest that has Debian's Docker.
//
// The guest pulls nothing by itself. A source policy sends each of BuildKit's pulls to a Registry on the host, which
// pulls as for any template. So the operator's mirrors and the address guard hold, and no registry's password enters
// the guest. All else that the build does on the network goes through the guest's gateway.
//
// The package makes no VM, and stores nothing. BuildKit's cache is on the guest's disk, which the caller may keep.
package buildkit
