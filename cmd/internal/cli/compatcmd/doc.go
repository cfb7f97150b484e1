// Package compatcmd has emberbox compat, and the hidden command that is its relay. They work only on Linux.
package compatcmd
