package rules

import (
	"slices"

	"emberbox/core"
)

// Within reports whether clean rules allow nothing that older ones refused. It goes by the rules'
// text, so it says no to a new rule that is only narrower than an old one.
func Within(next, old core.Network) bool {
	switch {
	case len(old.AllowOut)+len(old.DenyOut) == 0:
		return true
	case len(next.AllowOut) == 0:
		return slices.Contains(next.DenyOut, everywhere) || len(old.AllowOut) == 0 && subset(old.DenyOut, next.DenyOut)
	}
	nextSet, nextErr := Parse(next)
	oldSet, oldErr := Parse(old)
	// Without names, an allowed resolver answers every question.
	return nextErr == nil && oldErr == nil && subset(next.AllowOut, old.AllowOut) && (nextSet.HasNames() || !oldSet.HasNames() || len(nextSet.allowed) == 0)
}

func subset(some, all []string) bool {
	return !slices.ContainsFunc(some, func(text string) bool { return !slices.Contains(all, text) })
}

// Nowhere returns rules that allow nothing.
func Nowhere() core.Network { return core.Network{DenyOut: []string{everywhere}} }

// Restricts reports whether clean rules refuse all that they do not list. Allowing one thing in any others closes the rest.
func Restricts(network core.Network) bool {
	return len(network.AllowOut) > 0 || slices.Contains(network.DenyOut, everywhere)
}
