package envd

import (
	"bytes"
	"cmp"
	"net/http"
	"path"
	"strconv"
	"strings"
	"time"

	"emberbox/core"
	"emberbox/server/stream"
)

// A file of the kernel's has no size, and may have no end.
const (
	maxKernelFileBytes = 4 * core.MiB
	kernelFileLimit    = 30 * time.Second
)

func isKernelFile(name string) bool {
	return strings.HasPrefix(name, "/proc/") || strings.HasPrefix(name, "/sys/")
}

// downloadKernelFile reads with a command, as the user, what the guest agent will not open itself.
func downloadKernelFile(w http.ResponseWriter, r *http.Request, user fileUser, name string) error {
	argv := []string{"head", "-c", strconv.Itoa(maxKernelFileBytes + 1), name}
	command, err := user.Prepare(core.Command{Argv: argv, User: user.owner(), Dir: "/", Timeout: kernelFileLimit})
	if err != nil {
		return err
	}
	var content bytes.Buffer
	exit, err := user.Run(r.Context(), command, func(from core.Stream, data []byte) error {
		if from == core.Stdout {
			content.Write(data)
		}
		if content.Len() > maxKernelFileBytes {
			return core.Errorf(core.TooLarge, "%.200q has over %d MiB; read it with a command", name, maxKernelFileBytes/core.MiB)
		}
		return nil
	}, kernelFileLimit)
	if err != nil {
		return err
	}
	if exit.Code != 0 {
		_, err := user.Describe(r.Context(), name, "")
		return cmp.Or(err, core.Errorf(core.BadRequest,
			"this user cannot read %.200q to its end; try as root, or with a command", name))
	}
	stream.Attach(w, "application/octet-stream", path.Base(name))
	_, _ = content.WriteTo(w) // It fails only if the client has gone.
	return nil
}
