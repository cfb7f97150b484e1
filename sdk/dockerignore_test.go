package sdk_test

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/moby/patternmatcher"
	"github.com/moby/patternmatcher/ignorefile"
)

func dockersRules(text string) (*patternmatcher.PatternMatcher, error) {
	patterns, err := ignorefile.ReadAll(strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	return patternmatcher.New(patterns)
}

// Each SDK reads .dockerignore by itself, and its tests hold it to the cases that this one holds to Docker's code.
func TestTheSDKsExpectOfADockerignoreWhatDockerDoes(t *testing.T) {
	var vectors struct {
		Files, Malformed []string
		Cases            []struct {
			Name, Text string
			Ignored    []string
		}
	}
	text, err := os.ReadFile("testdata/dockerignore.json")
	if err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(text, &vectors); err != nil || len(vectors.Cases) == 0 {
		t.Fatalf("there are no cases: %v", err)
	}
	for _, c := range vectors.Cases {
		rules, err := dockersRules(c.Text)
		if err != nil {
			t.Fatalf("%s: %v", c.Name, err)
		}
		ignored := slices.DeleteFunc(slices.Clone(vectors.Files), func(file string) bool {
			matches, err := rules.MatchesOrParentMatches(file)
			if err != nil {
				t.Fatalf("%s: %v", c.Name, err)
			}
			return !matches
		})
		if !slices.Equal(ignored, c.Ignored) {
			t.Errorf("%s: Docker ignores %q, not %q", c.Name, ignored, c.Ignored)
		}
	}
	for _, pattern := range vectors.Malformed {
		if _, err := dockersRules(pattern); err == nil {
			t.Errorf("Docker takes %q", pattern)
		}
	}
}
