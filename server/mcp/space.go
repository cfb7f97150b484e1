package mcp

// teamDisk is what a team uses of the host's disk, once that has been measured, and its quota, if it has one.
type teamDisk struct {
	UsedMiB  *int `json:"used_mib,omitempty"`
	QuotaMiB int  `json:"quota_mib,omitempty"`
}

func (c call) teamDisk() (teamDisk, error) {
	teams, err := c.Accounts.Teams(c.ctx, c.actor)
	if err != nil {
		return teamDisk{}, err
	}
	own := teams[0]
	used, err := c.Quotas.Used(c.ctx, own)
	return teamDisk{UsedMiB: used.DiskMiB, QuotaMiB: own.Quota.DiskMiB}, err
}
