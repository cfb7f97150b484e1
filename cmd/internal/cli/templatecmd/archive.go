package templatecmd

import (
	"errors"
	"fmt"

	"emberbox/cmd/internal/cli/command"
	"emberbox/cmd/internal/cli/layers"
	"emberbox/template/oci/format"
)

// savedImage is an image in an archive from docker save.
type savedImage struct {
	id    string
	parts []format.Part
	close func()
}

func openArchive(in command.Invocation, name, tag string) (savedImage, error) {
	if name == "-" {
		if command.IsTerminal(in.Stdin) {
			return savedImage{}, errors.New("pipe the archive in: docker save IMAGE | emberbox template build NAME --archive -")
		}
		name = "/dev/stdin"
	}
	return command.UnlessInterrupted(in.Ctx, func() (image savedImage, err error) {
		image.id, image.parts, image.close, err = format.Parts(name, tag)
		return image, err
	})
}

// upload sends the parts that the server lacks.
func (image savedImage) upload(in command.Invocation) error {
	for i, part := range image.parts {
		err := layers.Send(in, fmt.Sprintf("Part %d of %d", i+1, len(image.parts)), part)
		if errors.Is(err, layers.ErrDamaged) {
			return fmt.Errorf("%w; save it again", err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
