package trust

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"

	"emberbox/vm/guest/smallfile"
)

const (
	// javaPassword is that of every JDK's cacerts. It guards nothing.
	javaPassword = "changeit"

	// ownAlias begins the aliases of the entries that are ours to replace. In a store that stands in for cacerts,
	// they begin with copyAlias.
	ownAlias  = "emberbox-"
	copyAlias = ownAlias + "copy-"
	// debianAlias is what Debian's ca-certificates-java calls ownFile. It may be an authority that we no longer have.
	debianAlias = "debian:emberbox.pem"
)

// javaSecurityDirs hold a JDK's stores, from its top directory. The second is Java 8's.
var javaSecurityDirs = []string{"lib/security", "jre/lib/security"}

// PrepareJava makes the JDK that has this bin/java trust the authorities, beside its own.
//
// Java reads a JDK's jssecacerts instead of its cacerts. That becomes a link to a copy of cacerts, with the authorities
// added, in the directory copies. So keytool works on cacerts as ever, and a JDK that is shipped elsewhere does not
// trust the authorities: its link dangles, and Java goes back to cacerts. JAVA_TOOL_OPTIONS could not name a store for
// each JDK, and makes every JVM print a line that breaks scripts which read `java -version`.
//
// The JDK's directory is changed only inside asOwner, which is called last.
func PrepareJava(program, copies string, authorities []byte, asOwner func(func() error) error) error {
	for _, dir := range javaSecurityDirs {
		dir = filepath.Join(filepath.Dir(program), "..", dir)
		cacerts, err := smallfile.Read(filepath.Join(dir, "cacerts"))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return err
		}
		store := filepath.Join(dir, "jssecacerts")
		if isUsersOwn(store, copies) {
			return asOwner(func() error { return renewJavaStore(store, cacerts, authorities) })
		}
		copied, err := copyJavaStore(copies, cacerts, authorities)
		if err != nil {
			// An old copy would hide what the user has done to cacerts.
			_ = asOwner(func() error { return os.Remove(store) })
			return err
		}
		return asOwner(func() error { return pointLink(store, copied) })
	}
	return nil
}

// isUsersOwn reports whether there is a store of that name, other than a link to one of our copies.
func isUsersOwn(store, copies string) bool {
	target, err := os.Readlink(store)
	return !errors.Is(err, fs.ErrNotExist) && filepath.Dir(target) != copies
}

// copyJavaStore returns a file in copies that has cacerts and the authorities. JDKs with the same cacerts share one.
func copyJavaStore(copies string, cacerts, authorities []byte) (string, error) {
	if err := os.MkdirAll(copies, 0o755); err != nil {
		return "", err
	}
	name := filepath.Join(copies, fmt.Sprintf("%.16x", sha256.Sum256(cacerts)))
	return name, renewJavaStore(name, cacerts, authorities)
}

// pointLink replaces a link in one step, because a JVM that has just started may be opening it.
func pointLink(name, target string) error {
	if now, _ := os.Readlink(name); now == target {
		return nil
	}
	return renameio.Symlink(target, name)
}

// renewJavaStore makes a JKS file hold the authorities and the certificates in cacerts. Entries that somebody else
// put in the file stay. If the whole file is somebody else's, it was meant to replace cacerts, and still does.
func renewJavaStore(name string, cacerts, authorities []byte) error {
	old, err := smallfile.Read(name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// The aliases say what the file was made from, so most starts of Java parse nothing.
	sources := fmt.Sprintf("%.16x-", sha256.Sum256(slices.Concat(cacerts, authorities)))
	if bytes.Contains(old, []byte(sources)) {
		return nil
	}
	store := keystore.New(keystore.WithOrderedAliases())
	if len(old) > 0 {
		if err := store.Load(bytes.NewReader(old), []byte(javaPassword)); err != nil {
			return fmt.Errorf("%s is not a JKS file with the usual password: %w", name, err)
		}
	}
	for _, alias := range store.Aliases() {
		if strings.HasPrefix(alias, ownAlias) {
			store.DeleteEntry(alias)
		}
	}
	prefix := ownAlias
	if len(old) == 0 || bytes.Contains(old, []byte(copyAlias)) {
		prefix = copyAlias
		roots, err := decodeJavaStore(cacerts)
		if err != nil {
			if len(store.Aliases()) == 0 {
				_ = os.Remove(name) // an old copy would hide what the user has done to cacerts
			}
			return err
		}
		if err := addEntries(store, prefix, roots); err != nil {
			return err
		}
	}
	if err := addEntries(store, prefix+sources, decodePEM(authorities)); err != nil {
		return err
	}
	var encoded bytes.Buffer
	if err := store.Store(&encoded, []byte(javaPassword)); err != nil {
		return err
	}
	return smallfile.Replace(name, encoded.Bytes(), 0o644)
}

func addEntries(store keystore.KeyStore, aliasPrefix string, certificates [][]byte) error {
	for i, der := range certificates {
		entry := keystore.TrustedCertificateEntry{
			CreationTime: time.Unix(0, 0),
			Certificate:  keystore.Certificate{Type: "X.509", Content: der},
		}
		if err := store.SetTrustedCertificateEntry(fmt.Sprint(aliasPrefix, i), entry); err != nil {
			return err
		}
	}
	return nil
}

// decodeJavaStore returns the trusted certificates, in DER. A cacerts is JKS up to Java 17 and on Debian, and from
// Java 18 on it is PKCS #12 with no password.
func decodeJavaStore(cacerts []byte) ([][]byte, error) {
	var roots [][]byte
	store := keystore.New(keystore.WithOrderedAliases())
	jksErr := store.Load(bytes.NewReader(cacerts), []byte(javaPassword))
	if jksErr == nil {
		for _, alias := range store.Aliases() {
			entry, err := store.GetTrustedCertificateEntry(alias)
			if err == nil && alias != debianAlias {
				roots = append(roots, entry.Certificate.Content)
			}
		}
		return roots, nil
	}
	certificates, err := pkcs12.DecodeTrustStore(cacerts, "")
	if err != nil {
		certificates, err = pkcs12.DecodeTrustStore(cacerts, javaPassword)
	}
	if err != nil {
		return nil, fmt.Errorf("cacerts is neither JKS (%w) nor PKCS #12 (%w) with the usual password", jksErr, err)
	}
	for _, certificate := range certificates {
		roots = append(roots, certificate.Raw)
	}
	return roots, nil
}
