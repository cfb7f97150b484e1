package accounts

import (
	"context"
	"slices"
	"strings"

	"emberbox/core"
	"emberbox/db"
	"emberbox/egress/rules"
)

// cleanCeiling returns a ceiling as it is stored, with the names that a team's templates and secrets have.
// A bad rule, or a name that the team does not have, is a core.BadRequest.
func cleanCeiling(ctx context.Context, database *db.DB, teamID string, given core.Ceiling) (core.Ceiling, error) {
	if max(len(given.Templates), len(given.Secrets)) > core.MaxCeilingNames {
		return core.Ceiling{}, core.Errorf(core.BadRequest,
			"a key's ceiling may name at most %d templates and %[1]d secrets", core.MaxCeilingNames)
	}
	if given.Images && !given.OpensPublicNetwork() {
		return core.Ceiling{}, core.Errorf(core.BadRequest,
			"pulls and builds can reach any public host, so a ceiling with images must also allow %q; "+
				"for less, build a template and name that", core.PublicNetwork)
	}
	allowOut, err := ceilingRules(given)
	if err != nil {
		return core.Ceiling{}, err
	}
	templates, err := templateNames(ctx, database, teamID, given.Templates)
	if err != nil {
		return core.Ceiling{}, err
	}
	secrets, err := secretNames(ctx, database, teamID, given.Secrets)
	if err != nil {
		return core.Ceiling{}, err
	}
	return core.Ceiling{
		Images:       given.Images,
		ModelSecrets: given.ModelSecrets,
		AllowOut:     allowOut,
		Templates:    templates,
		Secrets:      secrets,
	}, nil
}

func ceilingRules(given core.Ceiling) ([]string, error) {
	if !given.OpensPublicNetwork() {
		network, err := rules.Enter(core.Network{AllowOut: given.AllowOut}, core.Network{})
		return network.AllowOut, err
	}
	if len(given.AllowOut) > 1 {
		return nil, core.Errorf(core.BadRequest,
			"%q opens the whole public network; give it alone, or give only rules", core.PublicNetwork)
	}
	return []string{core.PublicNetwork}, nil
}

func templateNames(ctx context.Context, database *db.DB, teamID string, refs []string) (names []string, err error) {
	for _, ref := range refs {
		ref = core.CleanTemplateName(ref)
		if ref == core.EveryTemplate {
			return []string{core.EveryTemplate}, nil
		}
		// The system's templates are open to every key.
		if strings.HasPrefix(ref, core.SystemPrefix) {
			continue
		}
		t, err := database.Templates.Get(ctx, teamID, ref)
		if core.IsNotFound(err) {
			return nil, core.Errorf(core.BadRequest,
				"the team has no template %.140q; %s lists them", ref, core.Advice("emberbox template ls", "the Templates page"))
		}
		if err != nil {
			return nil, err
		}
		names = append(names, t.Name)
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

func secretNames(ctx context.Context, database *db.DB, teamID string, refs []string) (names []string, err error) {
	for _, ref := range refs {
		secret, err := database.Secrets.Get(ctx, teamID, strings.TrimSpace(ref))
		// The message leaves the name out, in case it is a key's value that was given by mistake.
		if core.IsNotFound(err) || secret.Inline {
			return nil, core.Errorf(core.BadRequest,
				"secret %d of the %d given is not in the vault; give names that %s lists",
				len(names)+1, len(refs), core.Advice("emberbox secret ls", "the Secrets page"))
		}
		if err != nil {
			return nil, err
		}
		names = append(names, secret.Name)
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}
