package labels_test

import (
	"maps"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"emberbox/internal/labels"
	"emberbox/internal/property"
)

func TestParseReadsWhatFormatWrites(t *testing.T) {
	awkward := rapid.RuneFrom([]rune("ab= \"'`\\\n\r\té\u00a0"))
	property.Check(t, func(t *rapid.T) {
		want := rapid.MapOf(rapid.StringOfN(awkward, 1, 6, -1), rapid.StringOf(awkward)).Draw(t, "labels")
		text := labels.Format(want)
		if got, err := labels.Parse(strings.ReplaceAll(text, "\n", "\r\n")); err != nil || !maps.Equal(got, want) {
			t.Fatalf("%q was read as %q: %v", text, got, err)
		}
	})
}

func TestParseTakesLabelsAsPeopleTypeThem(t *testing.T) {
	got, err := labels.Parse(" owner = Zoé Müller \r\n\r\nquery=a=b\nempty=\n")
	if want := map[string]string{"owner": "Zoé Müller", "query": "a=b", "empty": ""}; err != nil || !maps.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
	for text, cause := range map[string]string{"draft": "name=value", "=x": "name=value", "a=1\na=2": "twice"} {
		if _, err := labels.Parse(text); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: %v", text, err)
		}
	}
}
