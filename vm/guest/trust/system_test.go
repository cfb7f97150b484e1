package trust_test

import (
	"bytes"
	"os/exec"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"emberbox/vm/guest/trust"
)

const (
	mainBundle = "/etc/ssl/certs/ca-certificates.crt"
	ownFile    = "/usr/local/share/ca-certificates/emberbox.crt"
)

func TestANewAuthorityReplacesTheOldAndLeavesTheImages(t *testing.T) {
	public, company := newAuthority(t, "public"), newAuthority(t, "company")
	first, second := newAuthority(t, "first"), newAuthority(t, "second")
	s := trust.System{
		Root: t.TempDir(), Env: map[string]string{"REQUESTS_CA_BUNDLE": "/company.pem", "SSL_CERT_FILE": mainBundle},
	}
	put(t, s.Root+mainBundle, public)
	put(t, s.Root+"/company.pem", bytes.TrimSpace(company))
	for _, ours := range [][]byte{first, first, second} {
		must(t, s.Install(ours))
		expectBundle(t, s.Root+mainBundle, public, ours)
		expectBundle(t, s.Root+"/company.pem", company, ours)
		expectBundle(t, s.Root+ownFile, ours)
	}
}

func TestRedHatsStoresGetTheAuthorities(t *testing.T) {
	const extracted, anchors = "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", "/etc/pki/ca-trust/source/anchors"
	public, ours := newAuthority(t, "public"), newAuthority(t, "ours")
	extra, next := newAuthority(t, "extra"), newAuthority(t, "next")
	s := trust.System{Root: t.TempDir()}
	put(t, s.Root+extracted, public)
	put(t, s.Root+anchors+"/README", nil)
	link(t, "../../ca-trust/extracted/pem/tls-ca-bundle.pem", s.Root+"/etc/pki/tls/certs/ca-bundle.crt")
	must(t, s.Install(slices.Concat(ours, extra)))
	expectBundle(t, s.Root+extracted, public, ours, extra)
	expectBundle(t, s.Root+mainBundle, public, ours, extra)
	expectBundle(t, s.Root+anchors+"/emberbox.crt", ours, extra)

	// This is how update-ca-trust leaves it.
	put(
		t, s.Root+extracted,
		slices.Concat([]byte("# extra\n"), extra, []byte("\n# public\n"), public, []byte("\n# ours\n"), ours),
	)
	must(t, s.Install(next))
	expectBundle(t, s.Root+extracted, public, next)
	expectBundle(t, s.Root+anchors+"/emberbox.crt", next)
}

func TestAPipeInAStoresPlaceSpoilsOnlyThatStore(t *testing.T) {
	s, ours := trust.System{Root: t.TempDir()}, newAuthority(t, "ours")
	put(t, s.Root+"/etc/ssl/certs/other", nil)
	must(t, unix.Mkfifo(s.Root+mainBundle, 0o644))
	if err := s.Install(ours); err == nil {
		t.Error("there was no error")
	}
	expectBundle(t, s.Root+ownFile, ours)
}

func TestALoginShellGetsTheVariablesThatItLacks(t *testing.T) {
	s := trust.System{Root: t.TempDir()}
	must(t, s.Install(newAuthority(t, "ours")))
	shell := exec.Command(
		"sh", "-c", `. "$0"; printenv SSL_CERT_FILE NODE_EXTRA_CA_CERTS`, s.Root+"/etc/profile.d/emberbox-trust.sh",
	)
	shell.Env = []string{"SSL_CERT_FILE=/mine.pem"}
	got, err := shell.Output()
	if want := "/mine.pem\n" + ownFile + "\n"; err != nil || string(got) != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestOnlyAnImageWithNoAuthoritiesGetsThePublicOnes(t *testing.T) {
	public, own := newAuthority(t, "public"), newAuthority(t, "own")
	first, second := newAuthority(t, "first"), newAuthority(t, "second")
	// An earlier agent has left this one with the server's authority alone.
	slim := trust.System{Root: t.TempDir()}
	must(t, slim.Install(first))
	slim.Public = public
	for _, ours := range [][]byte{first, second} {
		must(t, slim.Install(ours))
		expectBundle(t, slim.Root+mainBundle, public, ours)
	}

	// Fedora 44 has only this bundle.
	fedora := trust.System{Root: t.TempDir(), Public: public}
	put(t, fedora.Root+"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", own)
	must(t, fedora.Install(first))
	expectBundle(t, fedora.Root+mainBundle, own, first)
}
