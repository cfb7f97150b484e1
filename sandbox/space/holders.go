package space

import (
	"context"
	"slices"
	"strings"

	"emberbox/core"
	"emberbox/db"
	"emberbox/sandbox/files"
	"emberbox/vm/store"
)

// baseBuildID stands for the base template, which has no row, in the names of its warm images.
const baseBuildID = "base"

// surveyedAreas are those in which a file can share blocks with a team's. No other area is read.
var surveyedAreas = []store.Area{
	store.Shared, store.VMMs, store.Templates, store.Stages, store.Aside,
	store.Images, store.Disks, store.Origins, store.Logs, store.Machines,
}

// owners is what the database says of the things in a store.
type owners struct {
	// teams has the team of each sandbox and snapshot, by its id.
	teams map[string]string
	// builds has the team of each template's ready build, by the build's id.
	builds map[string]string
	// systemBuilds are the ids of the base's build, and of the builds that add an agent to it.
	systemBuilds []string
}

func readOwners(ctx context.Context, database *db.DB) (owners, error) {
	teams, err := database.Space.Teams(ctx)
	if err != nil {
		return owners{}, err
	}
	templates, err := database.Templates.List(ctx, "")
	o := owners{teams: teams, builds: map[string]string{}, systemBuilds: []string{baseBuildID}}
	for _, t := range templates {
		switch {
		case t.Ready.ID == "":
		case t.Owner == core.SystemTemplate:
			o.systemBuilds = append(o.systemBuilds, t.Ready.ID)
		default:
			o.builds[t.Ready.ID] = t.TeamID
		}
	}
	return o, err
}

// holders sorts all that a store has by who holds it.
func (o owners) holders(s *store.Store) ([]holder, error) {
	var holders []holder
	indexes := map[string]int{} // by the holder's id
	for _, area := range surveyedAreas {
		names, err := s.Names(area)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			h, lasts := o.holderOf(area, name)
			if !lasts {
				continue
			}
			i, known := indexes[h.id]
			if !known || h.id == "" {
				i = len(holders)
				indexes[h.id] = i
				holders = append(holders, h)
			}
			holders[i].paths = append(holders[i].paths, s.Path(area, name))
		}
	}
	return holders, nil
}

// holderOf returns whose a name in the store is. It reports false for what is about to go, which keeps no block in use.
func (o owners) holderOf(area store.Area, name string) (h holder, lasts bool) {
	switch area {
	case store.Shared, store.VMMs:
		return holder{base: true}, true
	case store.Templates:
		return holder{teamID: o.builds[name], base: slices.Contains(o.systemBuilds, name)}, true
	case store.Stages, store.Aside:
		return holder{}, true
	case store.Images:
		return o.holderOfImage(name)
	default:
		return o.sandboxOrSnapshot(name)
	}
}

func (o owners) holderOfImage(name string) (h holder, lasts bool) {
	if strings.HasPrefix(name, files.WarmPrefix) {
		isOf := func(buildID string) bool { return strings.Contains(name, "-"+buildID+"-") }
		return holder{base: slices.ContainsFunc(o.systemBuilds, isOf)}, true
	}
	if id, ok := files.SandboxOfPauseImage(name); ok {
		return o.sandboxOrSnapshot(id)
	}
	return o.sandboxOrSnapshot(strings.TrimPrefix(name, files.SnapshotPrefix))
}

func (o owners) sandboxOrSnapshot(id string) (h holder, lasts bool) {
	teamID, lasts := o.teams[id]
	return holder{id: id, teamID: teamID}, lasts
}
