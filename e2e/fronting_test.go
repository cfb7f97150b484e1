package e2e

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"testing"
)

// speak is a program that sends a text to a port of good.test's and prints the answer. Its arguments
// are the port, the text with Python's escapes, and for TLS, the server name and the ALPN protocols.
const speak = `cat >/tmp/speak.py <<'END'
import socket, ssl, sys
port, text, *secure = sys.argv[1:]
try:
    link = socket.create_connection(("good.test", int(port)))
    if secure:
        context = ssl.create_default_context()
        context.check_hostname = False
        if secure[1:]:
            context.set_alpn_protocols(secure[1:])
        link = context.wrap_socket(link, server_hostname=secure[0] or None)
    link.sendall(text.encode().decode("unicode_escape").encode())
    print(link.makefile().read())
except OSError:
    print("cut")
END`

func TestANameRuleOpensNoOtherSiteAtItsAddress(t *testing.T) {
	cli, w := newOperator(t), freshWorld(t)
	b := cli.server.client(t).own(cli.create("--allow", "good.test", "--allow", "https://extra.test/"))
	logs := func(want string) {
		t.Helper()
		eventually(t, "the log has "+want, func() bool { return strings.Contains(cli.Run("network", "log", b.ID), want) })
	}
	b.sh(speak)
	speaks := func(args, want string) {
		t.Helper()
		if got := b.sh("python3 /tmp/speak.py " + args); !strings.Contains(got, want) {
			t.Errorf("%s:\ngot  %q\nwant %q", args, got, want)
		}
	}

	const front = " -H 'Host: other.test' "
	b.fetches("https://good.test/own", "hello from good.test")
	for _, args := range []string{
		"https://good.test/fronted", "--no-alpn https://good.test/fronted", "https://good.test:8443/fronted",
		"https://extra.test/fronted", "http://good.test/fronted",
	} {
		b.fetches(front+args, "host_mismatch")
	}
	b.logged(traffic{Kind: "request", Host: "good.test", Path: "/own", Verdict: "allowed", Rule: "good.test"})
	b.logged(traffic{Kind: "request", Host: "other.test", Path: "/fronted", Verdict: "blocked", ErrorCode: "host_mismatch"})

	// Hiding the name, or that it is HTTP, does not help on a web port.
	const request = ` /fronted HTTP/1.0\r\nHost: other.test\r\n\r\n' `
	speaks(`443 'GET`+request+`''`, "host_mismatch")
	speaks(`443 'GET`+request+`good.test made-up`, "cut")
	speaks(`443 'SSH-2.0-guest\r\n'`, "cut")
	speaks(`80 'get`+request, "cut")
	b.fetches("--proxy http://good.test:8443 http://other.test/fronted", "reset")
	if len(w.arrivals("/fronted")) > 0 {
		t.Error("a request for another site was sent")
	}
	logs("(it was not HTTP, so the rules could not check it) " +
		"[the client did not send HTTP that the gateway can check; the rule tcp://good.test:443 ")

	// A database's TLS is its own.
	database := &tls.Config{GetCertificate: w.tls.GetCertificate}
	w.serve(t, goodAddr+":5432", func(conn net.Conn) {
		secured := tls.Server(conn, database)
		defer secured.Close()
		_, _ = io.ReadFull(secured, make([]byte, len("query")))
		fmt.Fprint(secured, "rows")
	})
	speaks("5432 query good.test", "rows")

	// A client with authorities of its own is told the rule that it needs, and that rule works.
	authority, err := os.ReadFile(w.caFile)
	must(t, err)
	b.sh("cat >/tmp/theirs <<'END'\n" + string(authority) + "END")
	const ownAuthority = "--cacert /tmp/theirs --capath /tmp/none https://good.test"
	b.fetches(ownAuthority, "SSL certificate problem")
	logs("(certificate rejected) [the client rejected the gateway's certificate; the rule tcp://good.test:443 ")
	cli.Run("network", "allow", b.ID, "tcp://good.test:443")
	b.fetches(ownAuthority, "hello from good.test")

	// A rule that can match nothing is refused, and changes nothing.
	cli.Fails(1, "network allow SANDBOX all", "network", "allow", b.ID, "*")
	cli.Fails(1, "not a whole host name", "network", "allow", b.ID, "other.test", "npm")
	if got := b.get().Network.AllowOut; len(got) != 3 {
		t.Errorf("the rules are %q", got)
	}
}
