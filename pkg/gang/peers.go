package gang

// Peers are roles that must lie in the same domain, as a leader and its workers may, while the gang's other roles need not.

func (l *level) findPeers() {
	byName := map[string][]*level{}
	for _, role := range l.parts {
		if role.SharedDomain == "" {
			continue
		}
		for _, peer := range byName[role.SharedDomain] {
			peer.peers, role.peers = append(peer.peers, role), append(role.peers, peer)
		}
		byName[role.SharedDomain] = append(byName[role.SharedDomain], role)
	}
}

// joinPeers puts the goals of peers into one with their topology. The group's goal begins with a part for each role.
func (l *level) joinPeers(group *Goal) {
	var parts []*Goal
	joined := map[string]*Goal{}
	for i, part := range group.Parts {
		if i >= len(l.parts) || len(l.parts[i].peers) == 0 {
			parts = append(parts, part)
			continue
		}
		g := joined[l.parts[i].SharedDomain]
		if g == nil {
			g = &Goal{Anchor: part.Anchor}
			joined[l.parts[i].SharedDomain], parts = g, append(parts, g)
		}
		g.Parts, g.NeedParts, g.Have = append(g.Parts, part), g.NeedParts+1, g.Have+part.Have
	}
	group.Parts, group.NeedParts = parts, len(parts)
}
