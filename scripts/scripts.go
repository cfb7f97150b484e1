// Package scripts holds the scripts that the Makefile runs, and gives the program the one that it needs too.
package scripts

import _ "embed"

// LocalPreviews is a bash script, which alone knows what it has changed on a machine.
//
//go:embed local-previews
var LocalPreviews string
