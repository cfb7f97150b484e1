// Package nssdb writes certificate databases for NSS, which is where Chromium looks for authorities on Linux.
//
// Such a database is an SQLite file. The server makes it, because the guest agent is too small to hold SQLite.
package nssdb

import (
	"context"
	"crypto/md5"
	"crypto/sha1"
	"crypto/x509"
	"database/sql"
	"encoding/asn1"
	"encoding/binary"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	_ "github.com/glebarez/go-sqlite" // the driver
)

// An object is a row of PKCS #11 attributes. A column's name is "a" and the attribute's number in hexadecimal.
type object map[string][]byte

// The attributes, from NSS's pkcs11t.h and pkcs11n.h.
const (
	class           = "a0"
	token           = "a1"
	private         = "a2"
	label           = "a3"
	value           = "a11"
	certificateType = "a80"
	issuer          = "a81"
	serialNumber    = "a82"
	subject         = "a101"
	keyID           = "a102"
	serverAuth      = "ace536358"
	clientAuth      = "ace536359"
	codeSigning     = "ace53635a"
	emailProtection = "ace53635b"
	stepUpApproved  = "ace536360"
	sha1Hash        = "ace5363b4"
	md5Hash         = "ace5363b5"
)

var columns = []string{
	class, token, private, label, value, certificateType, issuer, serialNumber, subject, keyID,
	serverAuth, clientAuth, codeSigning, emailProtection, stepUpApproved, sha1Hash, md5Hash,
}

// The attributes' values.
var (
	yes              = []byte{1}
	no               = []byte{0}
	x509Type         = number(0)
	certificateClass = number(1)
	trustClass       = number(0xce534353)
	trustedDelegator = number(0xce534352)
	mustVerify       = number(0xce534353)
)

func number(n uint32) []byte { return binary.BigEndian.AppendUint32(nil, n) }

// Encode returns a cert9.db that trusts the authorities, in PEM, to identify servers. It is only for reading.
func Encode(ctx context.Context, authorities []byte) ([]byte, error) {
	var objects []object
	for block, rest := pem.Decode(authorities); block != nil; block, rest = pem.Decode(rest) {
		authority, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			continue // one odd certificate among an operator's must not cost the others
		}
		objects = append(objects, describe(authority)...)
	}
	return store(ctx, objects)
}

// describe returns the certificate's object, and the object that says what it is trusted for.
func describe(authority *x509.Certificate) []object {
	serial, _ := asn1.Marshal(authority.SerialNumber) // an integer cannot fail
	sha1Sum := sha1.Sum(authority.Raw)
	md5Sum := md5.Sum(authority.Raw)
	certificate := object{
		class: certificateClass, token: yes, private: no, issuer: authority.RawIssuer, serialNumber: serial,
		label: fmt.Appendf(nil, "Emberbox %x", sha1Sum), keyID: sha1Sum[:],
		certificateType: x509Type, subject: authority.RawSubject, value: authority.Raw,
	}
	trust := object{
		class: trustClass, token: yes, private: no, issuer: authority.RawIssuer, serialNumber: serial,
		sha1Hash: sha1Sum[:], md5Hash: md5Sum[:], stepUpApproved: no,
		serverAuth: trustedDelegator, clientAuth: mustVerify, codeSigning: mustVerify, emailProtection: mustVerify,
	}
	return []object{certificate, trust}
}

// store goes through a temporary file, since the driver cannot give the bytes of a database in memory.
func store(ctx context.Context, objects []object) ([]byte, error) {
	dir, err := os.MkdirTemp("", "emberbox-nss-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	name := filepath.Join(dir, "cert9.db")
	database, err := sql.Open("sqlite", name+"?_pragma=synchronous(off)&_pragma=journal_mode(off)")
	if err != nil {
		return nil, err
	}
	defer database.Close()
	create := "CREATE TABLE nssPublic (id PRIMARY KEY, " + strings.Join(columns, ", ") + ")"
	if _, err := database.ExecContext(ctx, create); err != nil {
		return nil, err
	}
	insert := "INSERT INTO nssPublic VALUES (?" + strings.Repeat(", ?", len(columns)) + ")"
	for i, attributes := range objects {
		row := make([]any, 1+len(columns))
		row[0] = i + 1
		for j, column := range columns {
			if attribute, ok := attributes[column]; ok {
				row[1+j] = attribute
			}
		}
		if _, err := database.ExecContext(ctx, insert, row...); err != nil {
			return nil, err
		}
	}
	return os.ReadFile(name)
}
