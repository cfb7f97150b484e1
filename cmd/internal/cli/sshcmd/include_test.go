package sshcmd

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"emberbox/internal/property"
)

func TestTheLineGoesInOnceAndComesOutWithoutATrace(t *testing.T) {
	pieces := []string{"Host work", "  Port 2222", "Include other", "# " + includeLine, "\n", "\n", "\r\n", "\xff"}
	property.Check(t, func(r *rapid.T) {
		mark := rapid.SampledFrom([]string{"", byteOrderMark}).Draw(r, "mark")
		config := mark + strings.Join(rapid.SliceOf(rapid.SampledFrom(pieces)).Draw(r, "config"), "")
		included := withInclude(config)
		isFirst := strings.HasPrefix(included, mark+includeLine)
		if !isFirst || withInclude(included) != included || withoutInclude(included) != config {
			r.Fatalf("%q became %q, and then %q", config, included, withoutInclude(included))
		}
	})
}

func TestALineThatWasMovedGoesBackToTheTop(t *testing.T) {
	got := withInclude("Host work\r\n\tinclude  ~/.ssh/emberbox.config \r\n")
	if got != includeLine+"\r\nHost work\r\n" {
		t.Errorf("got %q", got)
	}
}
