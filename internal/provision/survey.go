package provision

import (
	"errors"
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"muster.dev/muster/internal/preemption"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/placement"
)

// Request asks how far the nodes that exist would take a gang.
type Request struct {
	// Ask has the domain that is being grown, if one has been chosen.
	Ask
	// A node counts as having come for the gang if it is newer than Since, is still starting, or is among those Kept.
	Since time.Time
	Kept  []string
	// Began is when the gang began to ask.
	Began, Now time.Time
}

// Survey is the answer to a Request.
type Survey struct {
	// Domain is the one to grow, or "" if none of the gang fits in any. It is Fixed if the gang has members there already.
	Domain string
	Fixed  bool
	// Arrived are the members that fit on nodes that have come, with those nodes' names set. Missing are those that fit nowhere.
	Arrived, Missing []*v1.Pod
	// Rented is set if any of those nodes is newer than the gang's request, and did not merely become free.
	Rented bool
	// Occupied is the number of nodes that suit the gang, and have work on them.
	Occupied int
	// Obstacle, unless empty, is what a member has that no placeholder can stand for.
	Obstacle string
}

// Run places as much of the gang as fits, within one domain if it needs one. Nodes that are still starting count.
func (r Request) Run(cluster preemption.Cluster) (s Survey, err error) {
	d, nodes := r.Demand, cluster.Nodes()
	startup, goal := newPastStartup(nodes, r.Now), &gang.Goal{Need: len(d.Members), Anchor: d.anchor}
	for _, pod := range d.Members {
		if goal.Members = append(goal.Members, pod.UID); s.Obstacle == "" && d.NeedsPlaceholders() {
			s.Obstacle = obstacleOf(pod, cluster.HasLocalVolume(pod))
		}
	}
	dryRun, err := cluster.DryRunOf(gang.Tally{Goal: goal, Need: goal.Need}, startup.tolerating(d.Members))
	if err != nil {
		return Survey{}, err
	}
	defer func() { err = errors.Join(err, dryRun.Close()) }()

	var plan []*v1.Pod
	if d.Label == "" {
		plan = dryRun.PlaceMost(startup.closed)
	} else {
		var domains []string
		domains, s.Fixed = r.candidates(nodes, s.Obstacle == "")
		s.Domain, plan = d.bestDomain(domains, func(domain string) []*v1.Pod {
			return dryRun.PlaceMost(slices.Concat(startup.closed, outside(nodes, d.Label, domain)))
		})
		if len(domains) == 1 && (s.Fixed || domains[0] == r.Domain) {
			s.Domain = domains[0]
		}
	}
	r.divide(&s, plan, nodes)
	s.Occupied = countOccupied(cluster, nodes, dryRun.Problem().Shapes)
	return s, nil
}

// countOccupied goes by the shape that the fewest nodes suit, since that is the one which needs the pool.
func countOccupied(cluster preemption.Cluster, nodes []*v1.Node, shapes []placement.Shape) (count int) {
	inUse := map[string]bool{}
	cluster.Pods(nil, func(pod *v1.Pod) bool {
		inUse[pod.Spec.NodeName] = inUse[pod.Spec.NodeName] || !preemption.IsDaemon(pod)
		return false // Describing them would take longer.
	})
	for _, node := range slices.MinFunc(shapes, func(a, b placement.Shape) int { return len(a.Nodes) - len(b.Nodes) }).Nodes {
		if inUse[nodes[node].Name] {
			count++
		}
	}
	return count
}

// candidates returns the domains that the gang may grow. One that placeholders have selected stays, since nodes are on their way there.
func (r Request) candidates(nodes []*v1.Node, selects bool) (domains []string, fixed bool) {
	placed, all := sets.New(r.Demand.placed...), sets.New[string]()
	for _, node := range nodes {
		domain := node.Labels[r.Demand.Label]
		if domain != "" && placed.Has(node.Name) {
			return []string{domain}, true
		}
		all.Insert(domain)
	}
	if r.Domain != "" && selects {
		return []string{r.Domain}, false
	}
	return sets.List(all.Delete("").Delete(r.Tried...)), false
}

// bestDomain returns the one with room for the most scarce members, or none if no such member fits anywhere.
func (d *Demand) bestDomain(domains []string, planIn func(domain string) []*v1.Pod) (best string, plan []*v1.Pod) {
	most := 0
	for _, domain := range domains {
		placed := planIn(domain)
		if scarce := len(slices.DeleteFunc(slices.Clone(placed), func(pod *v1.Pod) bool { return !d.isScarce(pod) })); scarce > most {
			best, plan, most = domain, placed, scarce
		}
	}
	return best, plan
}

func outside(nodes []*v1.Node, label, domain string) (indexes []int) {
	for i, node := range nodes {
		if node.Labels[label] != domain {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// divide sorts the members into those that have a node that has come, and those that have none at all.
func (r Request) divide(s *Survey, plan []*v1.Pod, nodes []*v1.Node) {
	byName, kept, fits := map[string]*v1.Node{}, sets.New(r.Kept...), sets.New[types.UID]()
	for _, node := range nodes {
		byName[node.Name] = node
	}
	for _, pod := range plan {
		fits.Insert(pod.UID)
		node := byName[pod.Spec.NodeName]
		if created := node.CreationTimestamp.Time; !created.Before(r.Since) || IsStarting(node, r.Now) || kept.Has(node.Name) {
			s.Arrived, s.Rented = append(s.Arrived, pod), s.Rented || !created.Before(r.Began.Truncate(time.Second))
		}
	}
	s.Missing = slices.DeleteFunc(slices.Clone(r.Demand.Members), func(pod *v1.Pod) bool { return fits.Has(pod.UID) })
}

// NodesOf returns the sorted names of the nodes of some pods.
func NodesOf(pods []*v1.Pod) []string {
	nodes := map[string]bool{}
	for _, pod := range pods {
		nodes[pod.Spec.NodeName] = true
	}
	return slices.Sorted(maps.Keys(nodes))
}
