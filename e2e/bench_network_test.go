package e2e

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"
	"time"

	"emberbox/internal/testenv"
	"emberbox/internal/testenv/internet"
	"emberbox/vm/guest/wire"
)

// bareLink dials a port of a guest straight over its tap device.
func (b box) bareLink() func(port int) (net.Conn, error) {
	namespace, err := internet.Of(b.server.vmmPID(b.t, b.ID))
	must(b.t, err)
	b.t.Cleanup(namespace.Close)
	return func(port int) (conn net.Conn, err error) {
		err = namespace.Do(func() (err error) {
			conn, err = net.Dial("tcp4", fmt.Sprint(wire.GuestAddr.Addr(), ":", port))
			return err
		})
		return conn, err
	}
}

// sink reads to the end, from its caller or from the port of good.test's that the caller names, and then says how much that was.
const sink = `python3 -c '
import socket
buffer = bytearray(1 << 20)
server = socket.create_server(("", 9000))
while True:
    caller = server.accept()[0]
    source = socket.create_connection(("good.test", 9001)) if caller.recv(1) == b"g" else caller
    caller.send(b"%d" % sum(iter(lambda: source.recv_into(buffer), 0)))
    caller.close()' >/dev/null 2>&1 &`

// BenchmarkDownload times one program's reading of a download that the gateway passes
// through, in turns with its reading of as much from the host, over the bare link.
func BenchmarkDownload(b *testing.B) {
	const mib = 128
	guest := shared(b).client(b).create(allowing("good.test"))
	freshWorld(b).serve(b, goodAddr+":9001", func(conn net.Conn) { pourZeros(conn, mib) })
	guest.sh(sink)
	eventually(b, "it listens", func() bool { return len(guest.listeners()) == 1 })
	dial, times := guest.bareLink(), map[string][]time.Duration{}
	for b.Loop() {
		for _, way := range []string{"bare", "gateway"} {
			began := time.Now()
			conn, err := dial(9000)
			must(b, err)
			if fmt.Fprint(conn, way[:1]); way == "bare" {
				pourZeros(conn, mib)
			}
			must(b, conn.(*net.TCPConn).CloseWrite())
			if count, _ := io.ReadAll(conn); string(count) != fmt.Sprint(mib<<20) {
				b.Fatalf("the guest read %s bytes", count)
			}
			times[way] = append(times[way], time.Since(began))
			conn.Close()
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(1000*mib/medianMS(times["bare"]), "bare-MiB/s")
	b.ReportMetric(1000*mib/medianMS(times["gateway"]), "gateway-MiB/s")
	b.ReportMetric(medianMS(times["bare"])/medianMS(times["gateway"]), "ratio")
}

// BenchmarkPreview loads a Node server in a guest through its private preview, in turns with a bare
// httputil.ReverseProxy that reaches it straight over the tap device. That cannot reach the port on
// loopback, so there the preview is compared with the same process's other port.
func BenchmarkPreview(b *testing.B) {
	s := shared(b)
	guest := s.client(b).create(object{"memory_mib": 1024})
	guest.serveApp("0.0.0.0:3000", "127.0.0.1:3001")
	dial := guest.bareLink()
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "guest"})
	proxy.Transport = &http.Transport{MaxIdleConnsPerHost: 64, IdleConnTimeout: 4 * time.Second, DialContext: func(context.Context, string, string) (net.Conn, error) { return dial(3000) }}
	bare := httptest.NewUnstartedServer(proxy)
	bare.EnableHTTP2 = true
	bare.StartTLS()
	defer bare.Close()
	for i, name := range []string{"any-address", "loopback"} {
		address := guest.publish(object{"port": 3000 + i, "access": "private"}).URL
		token := as[port](guest.call("POST", guest.path(fmt.Sprintf("/preview-ports/%d/token", 3000+i)), nil)).Token
		b.Run(name, func(b *testing.B) {
			ours := testenv.Target{Client: s.visitor(b, true).Client, URL: address, Header: http.Header{"Cookie": {tokenCookie + "=" + token}}}
			testenv.CompareProxies(b, testenv.Target{Client: bare.Client(), URL: bare.URL}, ours)
		})
	}
}

func medianMS(times []time.Duration) float64 { return testenv.QuantileMS(times, 0.5) }
