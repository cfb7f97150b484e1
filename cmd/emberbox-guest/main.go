// Command emberbox-guest is PID 1 in every Emberbox VM.
package main

import (
	"fmt"
	"os"

	"emberbox/vm/guest/agent"
)

func main() {
	if os.Getpid() != 1 {
		fmt.Fprintln(os.Stderr, "emberbox-guest runs only as the init of an Emberbox VM; on a host, use emberbox")
		os.Exit(2)
	}
	// When init exits the kernel panics, which ends the VM.
	fmt.Fprintln(os.Stderr, "emberbox-guest:", agent.Run())
	os.Exit(1)
}
