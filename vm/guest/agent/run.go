package agent

import (
	"os"

	"emberbox/vm/guest/rundir"
)

const runDir = "/run"

// diskRun is the disk's own /run, which is opened before the one in memory covers it.
var diskRun *os.Root

func openDiskRun() (err error) {
	if err := os.MkdirAll(runDir, 0o755); err != nil {
		return err
	}
	diskRun, err = os.OpenRoot(runDir)
	return err
}

// fillRun gives /run what the template has there.
func fillRun() error {
	memory, err := os.OpenRoot(runDir)
	if err != nil {
		return err
	}
	defer memory.Close()
	return rundir.Copy(diskRun, memory)
}

// saveRun makes what is in /run now the template's.
func saveRun(c *call) error {
	memory, err := os.OpenRoot(runDir)
	if err != nil {
		return err
	}
	defer memory.Close()
	if err := rundir.Replace(memory, diskRun); err != nil {
		return fileError(runDir, err)
	}
	return c.reply(nil)
}
