package vault

import (
	"crypto/cipher"
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
	"golang.org/x/crypto/chacha20poly1305"

	"emberbox/internal/fsync"
)

// keyring is the master key file: a key on each line, in hexadecimal. The first seals,
// and any opens. It has more than one only while a rotation is unfinished.
type keyring [][]byte

func newKey() []byte {
	key := make([]byte, chacha20poly1305.KeySize)
	rand.Read(key)
	return key
}

func readKeyring(path string) (ring keyring, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	for line := range strings.FieldsSeq(string(text)) {
		key, err := hex.DecodeString(line)
		if err != nil || len(key) != chacha20poly1305.KeySize {
			ring = nil
			break
		}
		ring = append(ring, key)
	}
	if ring == nil {
		return nil, fmt.Errorf("%s must hold 64 hexadecimal digits; %w", path, errLostKey)
	}
	return ring, nil
}

func (r keyring) write(path string) error {
	var text []byte
	for _, key := range r {
		text = fmt.Appendf(text, "%x\n", key)
	}
	if err := renameio.WriteFile(path, text, 0o600); err != nil {
		return err
	}
	// The new name must be on disk before anything is sealed under the key.
	return fsync.Paths(filepath.Dir(path))
}

func aead(key []byte) cipher.AEAD {
	sealer, _ := chacha20poly1305.NewX(key) // it fails only for a key of another length
	return sealer
}

// seal ties the result to name, so that one row's value cannot be moved to another.
func (r keyring) seal(name string, plain []byte) string {
	nonce := make([]byte, chacha20poly1305.NonceSizeX)
	rand.Read(nonce)
	return base64.StdEncoding.EncodeToString(aead(r[0]).Seal(nonce, nonce, plain, []byte(name)))
}

var errWrongKey = errors.New("the master key does not open it")

func (r keyring) open(name, sealed string) ([]byte, error) {
	const nonceSize = chacha20poly1305.NonceSizeX
	if box, err := base64.StdEncoding.DecodeString(sealed); err == nil && len(box) >= nonceSize {
		for _, key := range r {
			if plain, err := aead(key).Open(nil, box[:nonceSize], box[nonceSize:], []byte(name)); err == nil {
				return plain, nil
			}
		}
	}
	return nil, fmt.Errorf("read %s: %w", name, errWrongKey)
}
