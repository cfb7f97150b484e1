// Package relay joins two connections, so that each end sees the other's bytes, its end and its failure.
package relay

import (
	"io"
	"sync"
	"time"
)

// End is one of the connections. A *net.TCPConn is one.
type End interface {
	io.ReadWriteCloser
	CloseWrite() error
	SetLinger(seconds int) error
	SetReadDeadline(time.Time) error
}

// Reset closes a connection so that its peer sees a failure, and not an end.
func Reset(end End) {
	_ = end.SetLinger(0)
	end.Close()
}

// Join copies both ways until both have ended, or either fails. The caller still closes them.
func Join(client, server End) (sent, received int64) {
	var sending sync.WaitGroup
	sending.Go(func() {
		if pour(server, client, &sent) != nil {
			// A server that stops reading may have said why.
			_ = server.SetReadDeadline(time.Now().Add(time.Second))
		}
	})
	if pour(client, server, &received) != nil {
		Reset(client)
		Reset(server)
	}
	sending.Wait()
	return sent, received
}

func pour(to, from End, count *int64) (err error) {
	// Between sockets, the kernel splices.
	if *count, err = io.Copy(to, from); err != nil {
		return err
	}
	return to.CloseWrite()
}
