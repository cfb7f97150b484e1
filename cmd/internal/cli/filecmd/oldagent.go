package filecmd

import "io"

// A sandbox keeps its agent until it is restarted. If that agent cannot copy directories, the sandbox's own tar does.

func (t transfer) uploadToOldAgent(target string, archive io.Reader) error {
	t.Note("emberbox: this sandbox's guest agent is old, so the files will belong to the user that exec runs as; " +
		"after emberbox restart, copies belong to the owner of their directory")
	return t.runScript(`mkdir -p "$1" && tar -xof - -C "$1" && sync`, target, archive, io.Discard)
}

func (t transfer) downloadFromOldAgent(source string, archive io.Writer) error {
	return t.runScript(`tar -cf - -C "$1" .`, source, nil, archive)
}
