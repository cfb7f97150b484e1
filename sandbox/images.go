package sandbox

import (
	"github.com/google/uuid"

	"emberbox/vm/store"
)

// An image's name begins with what it is for, which tells recovery who should know of it.
const (
	snapshotPrefix = "snapshot-"
	pausePrefix    = "pause-"
	warmPrefix     = "warm-"
	scratchPrefix  = "scratch-"
)

func snapshotImage(snapshotID string) string { return snapshotPrefix + snapshotID }

func pauseImage(sandboxID string) string { return pausePrefix + sandboxID }

func scratchImage() string { return scratchPrefix + uuid.NewString() }

// pin gives an image a private name, which no delete or resume can take away. The caller removes it.
func (s *Service) pin(image string) (string, error) {
	name := scratchImage()
	return name, s.store.PutScratch(store.Images, name, s.store.LinkImage(image))
}
