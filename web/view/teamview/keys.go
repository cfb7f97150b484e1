package teamview

import (
	"cmp"
	"slices"

	"emberbox/core"
	"emberbox/internal/eventtext"
)

// KeyList is a team's keys, with what their page says of them and what a new key's ceiling can name.
type KeyList struct {
	Keys       []core.Key
	Dependents map[string]core.Dependents // by key
	Members    []core.Membership
	Vault      []core.Secret
	Templates  []core.Template
}

// maker names the key or the person that a key ends with.
func (l KeyList) maker(key core.Key) string {
	if key.ParentID == "" {
		return memberName(l.Members, key.UserID)
	}
	if at := slices.IndexFunc(l.Keys, func(k core.Key) bool { return k.ID == key.ParentID }); at >= 0 {
		return l.Keys[at].Name + " (key)"
	}
	return "An operator's key"
}

func rotationWarning(key core.Key) string {
	return key.Name + " gets a new value, and the old one stops working at once, with its tokens and links. " +
		"It keeps its sandboxes and the keys that were made with it."
}

func (l KeyList) revocationWarning(key core.Key) string {
	return key.Name + " stops working at once, with its tokens and open streams." +
		AlsoEnds(" So does what was made with it: ", l.Dependents[key.ID])
}

// AlsoEnds is a sentence that names a key's dependents after its opening words, or "" if there are none.
func AlsoEnds(opening string, dependents core.Dependents) string {
	var names []string
	for _, key := range dependents.Keys {
		names = append(names, "the key "+key.Name)
	}
	for _, invitation := range dependents.Invitations {
		names = append(names, "an invitation for "+cmp.Or(invitation.Email, "anybody"))
	}
	if len(names) == 0 {
		return ""
	}
	return opening + eventtext.FirstFew(names) + "."
}

func memberName(members []core.Membership, userID string) string {
	if at := slices.IndexFunc(members, func(m core.Membership) bool { return m.User.ID == userID }); at >= 0 {
		return members[at].User.Name
	}
	return "The host"
}
