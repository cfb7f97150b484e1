package secrets

import (
	"crypto/rand"
	"crypto/sha3"
	"slices"
	"strings"

	"emberbox/core"
)

// A stand-in is a prefix and random text. The prefix is the real key's, if that is one listed here, since programs
// read a key's kind and mode from it. Only the start of the random text selects the key, so the prefix
// can follow a rotation while running processes go on with the stand-in that they have.
const selectorLength = 20

// modalPrefixes are Stripe's, the only provider whose keys have modes. Other services have copied
// them, so they count for secrets without a provider too.
var modalPrefixes = []string{
	"sk_live_", "rk_live_", "pk_live_", "sk_org_live_", "rk_org_live_",
	"sk_test_", "rk_test_", "pk_test_", "sk_org_test_", "rk_org_test_",
}

const githubFineGrained = "github_pat_"

// otherPrefixes has, by provider, how its keys may begin if not in the usual way.
var otherPrefixes = map[string][]string{
	"":           modalPrefixes,
	"anthropic":  {"sk-ant-admin01-", "sk-ant-oat01-"},
	"cloudflare": {"cfut_", "cfat_"},
	"github":     {githubFineGrained, "gho_", "ghu_", "ghs_"},
	"gitlab":     {"gldt-", "glrt-", "glptt-"},
	"linear":     {"lin_oauth_"},
	"notion":     {"secret_"},
	"openai":     {"sk-svcacct-", "sk-admin-"},
	"sentry":     {"sntryu_"},
	"slack":      {"xoxp-", "xapp-", "xoxe.xoxb-", "xoxe.xoxp-"},
	"stripe":     modalPrefixes,
	"vercel":     {"vci_", "vca_", "vck_"},
}

// PrefixOf returns the known prefix that a key or a stand-in has, or else its provider's usual one.
// Stripe's usual one is sk_live_, so a key is taken for a test key only if it says that it is one.
func PrefixOf(providerName, text string) string {
	for _, prefix := range otherPrefixes[providerName] {
		if strings.HasPrefix(text, prefix) {
			return prefix
		}
	}
	return ProviderNamed(providerName).shape.prefix
}

// spell makes a stand-in of random text, which it repeats if it needs more.
func (s shape) spell(prefix, random string) string {
	text := strings.Repeat(random, 5)
	if prefix == githubFineGrained {
		return prefix + text[:22] + "_" + text[22:81]
	}
	return prefix + text[:s.length]
}

// NewStandIn returns random text in the shape of a secret's key. It owes the key nothing but its prefix.
func NewStandIn(secret core.Secret) string {
	random := make([]byte, randomBytes)
	rand.Read(random)
	return standInOf(secret, random)
}

// SteadyStandIn is NewStandIn, but always the same for one secret in one variable.
func SteadyStandIn(secret core.Secret, variable string) string {
	return standInOf(secret, sha3.SumSHAKE256([]byte(secret.ID+" "+variable), randomBytes))
}

// randomBytes is enough for the longest shape.
const randomBytes = 96

func standInOf(secret core.Secret, random []byte) string {
	shape := ProviderNamed(secret.Provider).shape
	for i, b := range random {
		random[i] = shape.alphabet[int(b)%len(shape.alphabet)]
	}
	return shape.spell(PrefixOf(secret.Provider, secret.Prefix), string(random))
}

// IsStandIn reports whether a text has the shape of a provider's stand-ins.
func IsStandIn(text, providerName string) bool {
	shape := ProviderNamed(providerName).shape
	prefix := PrefixOf(providerName, text)
	random, ok := strings.CutPrefix(text, prefix)
	if prefix == githubFineGrained {
		random = strings.Replace(random, "_", "", 1)
	}
	if !ok || len(random) < selectorLength {
		return false
	}
	return strings.Trim(random, shape.alphabet) == "" && shape.spell(prefix, random) == text
}

// selector returns the part of a binding's stand-in that selects its key.
func selector(b core.Binding) string {
	random, ok := strings.CutPrefix(b.StandIn, PrefixOf(b.Secret.Provider, b.StandIn))
	if !ok || len(random) < selectorLength {
		return b.StandIn
	}
	return random[:selectorLength]
}

// Fit returns a binding with the stand-in that new commands get, which begins as its key does now,
// and with the hosts that its provider has now.
func Fit(b core.Binding) core.Binding {
	b.Secret = Current(b.Secret)
	provider, prefix := b.Secret.Provider, b.Secret.Prefix
	if prefix != "" && prefix != PrefixOf(provider, b.StandIn) && IsStandIn(b.StandIn, provider) {
		b.StandIn = ProviderNamed(provider).shape.spell(prefix, selector(b))
	}
	return b
}

// ModeOf returns the mode of a secret's key, if it has one.
func ModeOf(secret core.Secret) core.Mode { return modeOfPrefix(secret.Prefix) }

// ModeOfStandIn returns the mode that a stand-in tells the program that holds it.
func ModeOfStandIn(standIn string) core.Mode { return modeOfPrefix(PrefixOf("", standIn)) }

func modeOfPrefix(prefix string) core.Mode {
	switch {
	case !slices.Contains(modalPrefixes, prefix):
		return ""
	case strings.HasSuffix(prefix, "_test_"):
		return core.TestMode
	}
	return core.LiveMode
}

// takePrefix gives a secret the prefix of its next value, unless stand-ins that are in use would then tell the wrong mode.
func takePrefix(secret *core.Secret, value string) error {
	prefix := PrefixOf(secret.Provider, value)
	if mode := ModeOf(*secret); mode != "" && mode != modeOfPrefix(prefix) {
		return core.Errorf(core.Conflict, "%s holds a %s key, and the new value is not one. "+
			"Running programs would still treat it as a %[2]s key; add the new key as another secret", secret.Name, mode)
	}
	secret.Prefix = prefix
	return nil
}

// CheckRebinding refuses a binding in a variable that has had a key of the other mode.
func CheckRebinding(b core.Binding, past core.Mode) error {
	if mode := ModeOf(b.Secret); past != "" && mode != "" && mode != past {
		return core.Errorf(core.Conflict, "%s has held a %s key in this sandbox, and %s is a %s key. "+
			"Programs that have checked the variable would act in the wrong mode; use another variable, or a new sandbox",
			b.EnvKey, past, b.Secret.Name, mode)
	}
	return nil
}

// Adopt returns a binding with a stand-in that running processes hold already, so that they use the binding's
// key. The binding keeps its own stand-in if the held one is another provider's, or would tell them the wrong mode.
func Adopt(b core.Binding, held string) core.Binding {
	told := ModeOfStandIn(held)
	if IsStandIn(held, b.Secret.Provider) && (told == "" || told == ModeOf(b.Secret)) {
		b.StandIn = held
	}
	return b
}

// SelectAlike reports whether a stand-in would select a binding's key.
func SelectAlike(b core.Binding, standIn string) bool { return strings.Contains(standIn, selector(b)) }
