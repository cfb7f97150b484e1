package compat

import (
	"crypto/rand"
	"net/http"
	"regexp"
	"strings"
	"sync"
)

const standInPrefix = "ss_compat_"

// A stand-in needs no escaping in a header, a subprotocol, a query or a cookie.
var standInPattern = regexp.MustCompile(standInPrefix + "[A-Z2-7]{26}")

// standIns are the random texts that a program holds in place of its key and tokens.
type standIns struct{ byCredential, credentials sync.Map }

func (s *standIns) issue(credential string) string {
	standIn, _ := s.byCredential.LoadOrStore(credential, standInPrefix+rand.Text()[:26])
	s.credentials.Store(standIn, credential)
	return standIn.(string)
}

// redeem replaces each stand-in in a text. Anything else is the server's to judge.
func (s *standIns) redeem(text string) string {
	return standInPattern.ReplaceAllStringFunc(text, func(standIn string) string {
		if credential, ok := s.credentials.Load(standIn); ok {
			return credential.(string)
		}
		return standIn
	})
}

func (s *standIns) redeemHeaders(header http.Header, names ...string) {
	for _, name := range names {
		values := header.Values(name)
		for i := range values {
			values[i] = s.redeem(values[i])
		}
	}
}

// redeemPairs is redeem for the values of one name in a query or a list of cookies.
func (s *standIns) redeemPairs(text, separator, name string) string {
	pairs := strings.Split(text, separator)
	for i, pair := range pairs {
		if strings.HasPrefix(strings.TrimSpace(pair), name+"=") {
			pairs[i] = s.redeem(pair)
		}
	}
	return strings.Join(pairs, separator)
}
