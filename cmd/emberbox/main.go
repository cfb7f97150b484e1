// Command emberbox is the Emberbox server and its command line.
package main

import (
	"os"

	"emberbox/cmd/internal/cli"
)

// version is set by the Makefile.
var version = "dev"

func main() { os.Exit(cli.Main(version)) }
