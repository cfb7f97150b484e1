package agent

import (
	"bufio"
	"encoding/json"

	"emberbox/vm/guest/wire"
)

// lines sends values as a call's data, in JSON, one to a line.
type lines struct {
	*json.Encoder
	buffered *bufio.Writer
	call     *call
}

func newLines(c *call) lines {
	buffered := bufio.NewWriterSize(c, 64<<10)
	return lines{Encoder: json.NewEncoder(buffered), buffered: buffered, call: c}
}

func (l lines) end() error {
	if err := l.buffered.Flush(); err != nil {
		return err
	}
	return l.call.Send(wire.KindEnd)
}
