package shellfs

import (
	"bytes"
	"encoding/binary"
	"io"
)

// lengthBytes is the size of the length that begins each packet.
const lengthBytes = 4

// turns hands the SFTP library a request only once it has answered the one before. The library would otherwise work on
// several at once, and so turn the reads or writes of one pass over a file into jumps. A client still sends ahead.
type turns struct {
	conn io.ReadWriter
	// answered holds a token while no request is being worked on.
	answered chan struct{}
	request  io.LimitedReader
	answer   []byte
}

func inTurns(conn io.ReadWriter) *turns {
	t := &turns{conn: conn, answered: make(chan struct{}, 1)}
	t.answered <- struct{}{}
	return t
}

func (t *turns) Read(data []byte) (int, error) {
	if t.request.N == 0 {
		<-t.answered
		length := make([]byte, lengthBytes)
		if _, err := io.ReadFull(t.conn, length); err != nil {
			return 0, err
		}
		t.request = io.LimitedReader{R: io.MultiReader(bytes.NewReader(length), t.conn), N: packetSize(length)}
	}
	return t.request.Read(data)
}

func (t *turns) Write(data []byte) (int, error) {
	t.answer = append(t.answer, data...)
	if len(t.answer) < lengthBytes || int64(len(t.answer)) < packetSize(t.answer) {
		return len(data), nil
	}
	_, err := t.conn.Write(t.answer)
	t.answer = t.answer[:0]
	t.answered <- struct{}{}
	return len(data), err
}

// Close leaves the connection to its owner, who has an exit code to send.
func (t *turns) Close() error { return nil }

func packetSize(start []byte) int64 { return lengthBytes + int64(binary.BigEndian.Uint32(start)) }
