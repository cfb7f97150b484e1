package secrets

import "testing"

func TestHeadersAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]string{
		"X-Api-Key":             "X-Api-Key: KEY",
		"X-Api-Key: ":           "X-Api-Key: KEY",
		"Authorization: Token":  "Authorization: Token KEY",
		"Authorization:Token ":  "Authorization: Token KEY",
		"Authorization: key=":   "Authorization: key=KEY",
		"Authorization: Key a:": "Authorization: Key a:KEY",
	} {
		if rule := InHeader(text); rule.Header+": "+rule.Prefix+"KEY" != want {
			t.Errorf("%q gave %+v", text, rule)
		}
	}
}
