package image

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/klauspost/compress/zstd"
	"pgregory.net/rapid"

	"emberbox/internal/property"
)

func TestExtractELF(t *testing.T) {
	encoder, _ := zstd.NewWriter(nil)
	property.Check(t, func(t *rapid.T) {
		kernel := rapid.SliceOfN(rapid.Byte(), 1, -1).Draw(t, "kernel")
		sectors, offset := rapid.IntRange(1, 9).Draw(t, "sectors"), rapid.IntRange(0, 99).Draw(t, "offset")
		payload := encoder.EncodeAll(kernel, nil)
		bzImage := make([]byte, (sectors+1)*512+offset)
		bzImage[0x1f1] = byte(sectors)
		copy(bzImage[0x202:], "HdrS")
		binary.LittleEndian.PutUint32(bzImage[0x248:], uint32(offset))
		binary.LittleEndian.PutUint32(bzImage[0x24c:], uint32(len(payload)+4))
		bzImage = append(bzImage, payload...)
		if got, err := extractELF(append(bzImage, "size and more"...)); err != nil || !bytes.Equal(got, kernel) {
			t.Fatalf("got %q, %v", got, err)
		}
		if _, err := extractELF(bzImage[:rapid.IntRange(0, len(bzImage)-1).Draw(t, "cut")]); err == nil {
			t.Fatal("a cut image was accepted")
		}
	})
}
