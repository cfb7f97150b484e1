// Command emberbox-guest is PID 1 in every Emberbox VM.
//
// Some JDKs trust an old authority whose serial number is negative, and their stores must still be read.
//
//go:debug x509negativeserial=1
package main

import (
	"fmt"
	"os"

	"emberbox/vm/guest/agent"
	"emberbox/vm/guest/scrub"
)

func main() {
	if os.Args[0] == agent.WatcherName && os.Getppid() == 1 {
		fmt.Fprintln(os.Stderr, agent.WatcherName+":", agent.RunWatcher())
		os.Exit(1)
	}
	if scrub.IsAsked(os.Args) {
		if err := scrub.Run(os.Args, os.Stdout); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	if os.Getpid() != 1 {
		fmt.Fprintln(os.Stderr, "emberbox-guest runs only as the init of an Emberbox VM; on a host, use emberbox")
		os.Exit(2)
	}
	// When init exits the kernel panics, which ends the VM.
	fmt.Fprintln(os.Stderr, "emberbox-guest:", agent.Run())
	os.Exit(1)
}
