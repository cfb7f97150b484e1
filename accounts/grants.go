package accounts

import "context"

// PossibleGrants returns the grants of all the keys and members of a sandbox's team, or none if there is no such sandbox.
// It checks no right: AdmitGrant does.
func (s *Service) PossibleGrants(ctx context.Context, sandboxID string) (grants []string, err error) {
	found, err := s.db.Sandboxes.ByID(ctx, []string{sandboxID})
	if err != nil || len(found) == 0 {
		return nil, err
	}
	keys, err := s.db.Keys.List(ctx, found[0].TeamID)
	if err != nil {
		return nil, err
	}
	members, err := s.db.Members.List(ctx, found[0].TeamID)
	if err != nil {
		return nil, err
	}
	for _, key := range keys {
		grants = append(grants, key.Actor().Grant())
	}
	for _, member := range members {
		grants = append(grants, member.Actor().Grant())
	}
	return grants, nil
}
