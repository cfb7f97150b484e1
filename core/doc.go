// Package core holds Emberbox's domain types, their limits and the error codes.
//
// It imports no other package of the project and no infrastructure, so every
// layer, the guest agent included, can share it.
package core
