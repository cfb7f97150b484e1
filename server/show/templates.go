package show

import (
	"emberbox/core"
	"emberbox/server/api"
)

// Template renders a template for an actor. Its spec may hold keys, so a viewer does not get the spec.
func Template(actor core.Actor, t core.Template) api.Template {
	shown := api.Template{
		ID:           t.ID,
		TeamID:       t.TeamID,
		Name:         t.Name,
		Title:        t.Title(),
		Owner:        t.Owner,
		Status:       t.Status(),
		VCPU:         t.Size.VCPU,
		MemoryMiB:    t.Size.MemoryMiB,
		DiskMiB:      t.Size.DiskMiB,
		SizeBytes:    t.Ready.Product.Bytes,
		ImageDigest:  t.Ready.Product.Digest,
		Stored:       t.Ready.Bundle != "",
		BuildID:      t.Latest.ID,
		ErrorMessage: t.Latest.Failure(),
		CreatedAt:    api.Time{Time: t.CreatedAt},
		BuiltAt:      api.Time{Time: t.Ready.EndedAt},
	}
	if network := t.Network(); network != nil {
		shown.Network = new(Network(*network))
	}
	if actor.Role.Includes(core.Member) && t.Name != core.BaseTemplate {
		// A context's digest lets a build read all of it, also what the template has left out.
		if actor.Restricted && t.Spec.CacheOf != actor.KeyID {
			t.Spec.Context = ""
		}
		shown.BuildSpec = &t.Spec
	}
	return shown
}

// Build renders a template's build.
func Build(b core.Build) api.Build {
	return api.Build{
		ID:           b.ID,
		TemplateID:   b.TemplateID,
		Status:       b.Status,
		SpecHash:     b.SpecHash,
		ErrorMessage: b.Failure(),
		CreatedAt:    api.Time{Time: b.CreatedAt},
		StartedAt:    api.Time{Time: b.StartedAt},
		FinalizedAt:  api.Time{Time: b.EndedAt},
	}
}
