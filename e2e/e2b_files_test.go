//go:build !firecracker

package e2e

import (
	"net/url"
	"strings"
	"testing"

	"emberbox/e2b/ident"
)

func TestE2BFiles(t *testing.T) {
	u := newE2BUser(t, alongside(t))
	u.prints("with metadata", u.program(e2bPython, "files.py"))
}

// signedFiles makes the signed URLs of one sandbox with one token.
type signedFiles struct{ host, token string }

func (s signedFiles) url(operation, path string) string {
	query := url.Values{"path": {path}, "signature": {ident.Signature(path, operation, "", s.token, "")}}
	return "https://" + s.host + "/files?" + query.Encode()
}

func TestASignedURLOpensOneFileWhileItsKeyLasts(t *testing.T) {
	u := newE2BUser(t, alongside(t))
	b := u.create(nil)
	maker, key := u.NewKey(object{"role": "admin"})
	host := "49983-" + ident.SandboxID(b.ID, "") + "." + u.domain
	signed := signedFiles{host: host, token: as[box](maker.Call("GET", b.Path(""), nil).Is(200)).Token}
	read, write := signed.url("read", "/tmp/page.html"), signed.url("write", "/tmp/page.html")
	visitor := u.Visitor(true)
	post := func(address, body string, headers ...string) answer {
		return visitor.Send("POST", address, strings.NewReader(body), headers...)
	}
	const page = "<script>alert(1)</script>"
	const part = "--cut\r\nContent-Disposition: form-data; name=file; filename=\"/tmp/elsewhere\"\r\n\r\n" + page + "\r\n"
	form := []string{"Content-Type", "multipart/form-data; boundary=cut"}
	raw := []string{"Content-Type", "application/octet-stream"}

	post(write, part+part+"--cut--", form...).Says(400, "a second file")
	post(write, strings.ReplaceAll(part, page, "cut short"), form...).Says(400, "cut short")
	post(write, "not gzip at all", append(raw, "Content-Encoding", "gzip")...).Says(400, "malformed")
	post(write, "", append(raw, "X-Metadata-Name", "é")...).Says(400, "printable ASCII")
	post(write, "", "Content-Type", "text/plain").Says(400, "Content-Type must be")
	b.expect("cat /tmp/page.html; ls /tmp | grep -c elsewhere || true", page+"0")

	got := visitor.Get(read, "Accept-Encoding", "identity").Is(200)
	for header, want := range map[string]string{
		"Content-Type": "application/octet-stream", "Content-Disposition": "attachment; filename=page.html",
		"Content-Security-Policy": "sandbox", "X-Content-Type-Options": "nosniff", "Cache-Control": "no-store",
	} {
		if got.Header.Get(header) != want {
			t.Errorf("%s is %q", header, got.Header.Get(header))
		}
	}
	if text := string(visitor.Get(read, "Range", "bytes=1-6").Is(206).Body); text != "script" {
		t.Errorf("the range holds %q", text)
	}

	post(read, "", raw...).Says(401, "invalid signature")
	for _, changed := range []string{
		write, strings.Replace(read, "page.html", "other", 1),
		read + "&username=user", read + "&signature_expiration=99999999999",
		strings.Replace(read, host, "49983-"+strings.Repeat("0", 32)+"."+u.domain, 1),
	} {
		visitor.Get(changed).Says(401, "invalid signature")
	}
	visitor.Get(strings.Replace(read, "/files", "/envs", 1)).Is(401)

	maker.Call("POST", "/teams/"+u.Team().ID+"/keys/"+key.ID+"/rotate", nil).Is(200)
	visitor.Get(read).Says(401, "revoked or rotated")
	visitor.Get(signedFiles{host: host, token: b.Token}.url("read", "/tmp/page.html")).Says(200, page)
}
