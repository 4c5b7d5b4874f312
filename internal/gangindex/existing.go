package gangindex

import (
	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/pkg/gang"
)

// ExistingPods returns the members that have neither succeeded nor are being deleted, whether Muster can place them or not.
func (g *Gang) ExistingPods() []*v1.Pod {
	var pods []*v1.Pod
	for _, uid := range g.ordered() {
		if e := g.members[uid]; e.member.State != gang.Succeeded && e.member.State != gang.Terminating {
			pods = append(pods, e.pod)
		}
	}
	return pods
}
