package processcmd

import (
	"context"
	"io"
	"time"

	"golang.org/x/sys/windows"

	"emberbox/cmd/internal/cli/command"
	"emberbox/internal/tick"
)

// readable is always true, since Windows stops no job for reading its input.
func readable(io.Reader) bool { return true }

// onResize calls resized whenever the terminal may have a new size, until ctx is done. Windows has no signal for that.
func onResize(ctx context.Context, resized func()) { tick.Every(ctx, 250*time.Millisecond, resized) }

// allowEscapes has a console obey escape sequences, which it would otherwise print.
func allowEscapes(screen io.Writer) (undo func()) {
	console := windows.Handle(command.Descriptor(screen))
	var before uint32
	if windows.GetConsoleMode(console, &before) != nil {
		return func() {}
	}
	_ = windows.SetConsoleMode(console, before|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING)
	return func() { _ = windows.SetConsoleMode(console, before) }
}
