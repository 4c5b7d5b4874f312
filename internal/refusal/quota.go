package refusal

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/pkg/gang"
)

// exceeds reports whether a quota lacks room for some more requests on top of a usage.
func exceeds(quota *v1.ResourceQuota, used, requested v1.ResourceList, times int) bool {
	for name, amount := range requested {
		total := amount.DeepCopy()
		total.Mul(int64(times))
		total.Add(used[name])
		if limit, limited := quota.Status.Hard[name]; limited && total.Cmp(limit) > 0 {
			return true
		}
	}
	return false
}

// sharers finds the waiting gangs whose pods use a quota.
type sharers struct {
	Namespace
	// found has the first two for each resource of a quota, so that each gang finds another.
	found map[quotaResource][]gang.ID
}

type quotaResource struct {
	quota    string
	resource v1.ResourceName
}

// newSharers puts first the gangs that lack pods too, since those never give the quota back, and then the oldest.
func newSharers(n Namespace) sharers {
	n.Gangs = slices.SortedFunc(slices.Values(n.Gangs), func(a, b Gang) int {
		return cmp.Or(min(b.Missing, 1)-min(a.Missing, 1), a.Since.Compare(b.Since), cmp.Compare(a.ID.Name, b.ID.Name), cmp.Compare(a.ID.Part, b.ID.Part),
			cmp.Compare(a.ID.UID, b.ID.UID))
	})
	return sharers{n, map[quotaResource][]gang.ID{}}
}

// remedy says what would get a gang past a quota that is used up.
func (s sharers) remedy(g Gang, r Refusal) string {
	general := fmt.Sprintf("Raise ResourceQuota %.253q, or wait until the namespace uses less of it", r.Quota)
	quota := s.Quotas[r.Quota]
	if quota == nil || r.Resource != "pods" {
		return general
	}
	// Pods that are not alike may ask for less than the refused one.
	own, times := s.usage(quota, g), 1
	if s.allRequest(quota, g, r.Requested) {
		times = g.Missing
	}
	if exceeds(quota, own, r.Requested, times) {
		remedy := fmt.Sprintf("ResourceQuota %.253q is too small for this gang alone: raise it, or make the gang smaller", r.Quota)
		if g.OptOut != "" {
			remedy += "; or, " + g.OptOut
		}
		return remedy
	}
	for _, name := range slices.Sorted(maps.Keys(r.Requested)) {
		for _, other := range s.users(quota, name) {
			if other != g.ID {
				return fmt.Sprintf("Gang %s waits too, and its pods use ResourceQuota %.253q: raise the quota, or suspend or delete one of the gangs", other, r.Quota)
			}
		}
	}
	return general
}

func (s sharers) users(quota *v1.ResourceQuota, resource v1.ResourceName) []gang.ID {
	key := quotaResource{quota.Name, resource}
	users, searched := s.found[key]
	for i := 0; !searched && i < len(s.Gangs) && len(users) < 2; i++ {
		if amount := s.usage(quota, s.Gangs[i])[resource]; !amount.IsZero() {
			users = append(users, s.Gangs[i].ID)
		}
	}
	s.found[key] = users
	return users
}

func (s sharers) usage(quota *v1.ResourceQuota, g Gang) v1.ResourceList {
	sum := v1.ResourceList{}
	for _, pod := range g.Pods {
		for name, amount := range s.Usage(quota, pod) {
			total := sum[name]
			total.Add(amount)
			sum[name] = total
		}
	}
	return sum
}

// allRequest reports whether each of a gang's pods counts for the given amounts.
func (s sharers) allRequest(quota *v1.ResourceQuota, g Gang, requested v1.ResourceList) bool {
	for _, pod := range g.Pods {
		usage := s.Usage(quota, pod)
		for name, amount := range requested {
			if !amount.Equal(usage[name]) {
				return false
			}
		}
	}
	return true
}
