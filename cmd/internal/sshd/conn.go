package sshd

import (
	"io"
	"net"
)

// pumpedConn is a connection over two streams. Unlike a stream's, its reads obey a deadline, and end when it is closed.
type pumpedConn struct {
	// Conn is the end of a pipe that the input is copied into.
	net.Conn
	out io.Writer
}

func pump(in io.Reader, out io.Writer) pumpedConn {
	reader, writer := net.Pipe()
	go func() {
		defer writer.Close()
		_, _ = io.Copy(writer, in) // SSH tells its users of no difference between an end and a failure.
	}()
	return pumpedConn{Conn: reader, out: out}
}

func (c pumpedConn) Write(data []byte) (int, error) { return c.out.Write(data) }

// stream has two directions, which can end one after the other. An SSH channel is one, and so is a script's.
type stream interface {
	io.ReadWriteCloser
	CloseWrite() error
}

// streamConn lets a stream be either end of a tunnel.
type streamConn struct {
	pumpedConn
	stream stream
	port   int
}

func asConn(s stream, port int) streamConn {
	return streamConn{pumpedConn: pump(s, s), stream: s, port: port}
}

func (c streamConn) CloseWrite() error   { return c.stream.CloseWrite() }
func (c streamConn) SetLinger(int) error { return nil }
func (c streamConn) Finish()             { c.Close() }

func (c streamConn) Close() error {
	c.pumpedConn.Close()
	return c.stream.Close()
}

// LocalAddr is where a forward usually listens. The client does not say where it does.
func (c streamConn) LocalAddr() net.Addr {
	return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: c.port}
}
