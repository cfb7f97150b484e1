package space

import (
	"context"

	"emberbox/vm/store"
)

// holder is a set of files that are deleted together.
type holder struct {
	// id is the sandbox's or the snapshot's. It is empty for any other holder, which gets no figure of its own.
	id string
	// teamID is the team that is charged for the files. It is empty for a cache, and for the base.
	teamID string
	// base marks the system's own files. No team is charged for a block that they have.
	base bool
	// paths are files and trees.
	paths []string
}

// measure returns, by id, the bytes that each team takes, and the bytes that only one sandbox or snapshot has.
func measure(ctx context.Context, holders []holder) (map[string]int64, error) {
	bytes := map[string]int64{}
	if len(holders) == 0 {
		return bytes, nil
	}
	payers, teamIDs := numberPayers(holders)
	var mapper store.Mapper
	spans, err := overlayAll(0, len(holders), func(i int) ([]span, error) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		runs, err := mapper.Runs(holders[i].paths...)
		return spansOf(runs, claim{holder: int32(i), payer: payers[i]}), err
	})
	if err != nil {
		return nil, err
	}
	alone := make([]int64, len(holders))
	for _, s := range spans {
		length := int64(s.end - s.start)
		if s.holder != several {
			alone[s.holder] += length
		}
		if teamID, charged := teamIDs[s.payer]; charged {
			bytes[teamID] += length
		}
	}
	for i, h := range holders {
		if h.id != "" {
			bytes[h.id] = alone[i]
		}
	}
	return bytes, nil
}

// numberPayers returns each holder's payer, and the team that each number stands for.
func numberPayers(holders []holder) (payers []int32, teamIDs map[int32]string) {
	payers = make([]int32, len(holders))
	teamIDs = map[int32]string{}
	numbers := map[string]int32{}
	for i, h := range holders {
		switch {
		case h.base:
			payers[i] = host
		case h.teamID != "":
			if numbers[h.teamID] == undecided {
				numbers[h.teamID] = int32(len(numbers) + 1)
			}
			payers[i] = numbers[h.teamID]
			teamIDs[payers[i]] = h.teamID
		}
	}
	return payers, teamIDs
}
