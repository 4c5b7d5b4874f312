package estimate

import (
	"fmt"
	"maps"
	"math"
	"math/big"
	"slices"

	"github.com/go-logr/logr"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"muster.dev/muster/internal/order"
	"muster.dev/muster/internal/topology"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/placement"
)

// model turns pods and goals into counts.
type model struct {
	nodes    []Node
	requests func(*v1.Pod) order.Amounts
	levels   topology.Levels
	// resources are those that any waiting pod asks for. A quantity is given by its index in them.
	resources []string
	// allocatable has, by resource, the amount of each node. allowed says, by a pod's selectors and tolerations, whether it may use each.
	allocatable map[string][]int64
	allowed     map[string][]bool
	shapes      map[string]*shape
	nodeSets    map[string]*nodeSet
	divisions   map[string]*topology.Division
}

// shape is the pods that ask for the same amounts on the same nodes.
type shape struct {
	amounts order.Amounts
	takes   []int64
	// usable are the nodes that would take one if they were empty.
	usable *nodeSet
}

// slotsIn returns how many pods of the shape fit in some free quantities.
func (sh *shape) slotsIn(free []int64) int {
	return min(placement.Times(sh.takes, free), math.MaxInt32)
}

type lot struct {
	*shape
	count int
}

// part is a goal, with the members that it needs chosen.
type part struct {
	lots  []lot
	parts []*part
	// domains, unless nil, has that of each node, and the part must lie in one. That is home, if it has members placed.
	domains []int
	home    int
}

// nodeSet is equal to another only if it is the same.
type nodeSet struct {
	bits    big.Int
	indexes []int
	// overlap remembers the answers of overlaps.
	overlap map[*nodeSet]bool
}

func (n *nodeSet) has(node int) bool { return n.bits.Bit(node) == 1 }

func (n *nodeSet) overlaps(other *nodeSet) bool {
	if _, known := n.overlap[other]; !known {
		n.overlap[other] = new(big.Int).And(&n.bits, &other.bits).Sign() != 0
	}
	return n.overlap[other]
}

func (m *model) nodeSetOf(include func(node int) bool) *nodeSet {
	n := &nodeSet{overlap: map[*nodeSet]bool{}}
	for node := range m.nodes {
		if include(node) {
			n.bits.SetBit(&n.bits, node, 1)
			n.indexes = append(n.indexes, node)
		}
	}
	key := string(n.bits.Bytes())
	if m.nodeSets[key] == nil {
		m.nodeSets[key] = n
	}
	return m.nodeSets[key]
}

func (m *model) shapeOf(pod *v1.Pod) *shape {
	amounts := m.requests(pod)
	constraints := v1.PodSpec{NodeSelector: pod.Spec.NodeSelector, Affinity: pod.Spec.Affinity, Tolerations: pod.Spec.Tolerations}
	encoded, _ := constraints.Marshal() // It cannot fail.
	key := string(encoded) + fmt.Sprint(amounts)
	if m.shapes[key] != nil {
		return m.shapes[key]
	}
	if m.allowed[string(encoded)] == nil {
		m.allowed[string(encoded)] = m.nodesAllowedFor(pod)
	}
	usable := slices.Clone(m.allowed[string(encoded)])
	for _, name := range slices.Sorted(maps.Keys(amounts)) {
		asked := amounts[name]
		for node, allocatable := range m.addResource(name) {
			usable[node] = usable[node] && allocatable >= asked
		}
	}
	m.shapes[key] = &shape{amounts: amounts, usable: m.nodeSetOf(func(node int) bool { return usable[node] })}
	return m.shapes[key]
}

func (m *model) nodesAllowedFor(pod *v1.Pod) []bool {
	allowed, required := make([]bool, len(m.nodes)), nodeaffinity.GetRequiredNodeAffinity(pod)
	for i, node := range m.nodes {
		matches, _ := required.Match(node.Node) // A term that does not parse matches no node.
		allowed[i] = matches && tolerates(pod, node.Node)
	}
	return allowed
}

// addResource returns how much of it each node has.
func (m *model) addResource(name string) []int64 {
	if !slices.Contains(m.resources, name) {
		m.resources = append(m.resources, name)
		for _, node := range m.nodes {
			m.allocatable[name] = append(m.allocatable[name], node.Allocatable[name])
		}
	}
	return m.allocatable[name]
}

func tolerates(pod *v1.Pod, node *v1.Node) bool {
	keepsOut := func(taint v1.Taint) bool {
		return taint.Effect != v1.TaintEffectPreferNoSchedule && !corev1helpers.TolerationsTolerateTaint(logr.Discard(), pod.Spec.Tolerations, &taint, false)
	}
	cordon := v1.Taint{Key: v1.TaintNodeUnschedulable, Effect: v1.TaintEffectNoSchedule}
	return !slices.ContainsFunc(node.Spec.Taints, keepsOut) && (!node.Spec.Unschedulable || !keepsOut(cordon))
}

// quantities is called once all shapes are known.
func (m *model) quantities(amounts order.Amounts) []int64 {
	quantities := make([]int64, len(m.resources))
	for q, name := range m.resources {
		quantities[q] = amounts[name]
	}
	return quantities
}

// partOf takes the first members and parts that meet a goal. It also returns how many members those are.
func (m *model) partOf(goal *gang.Goal, pods map[types.UID]*v1.Pod) (p *part, size int) {
	p = &part{home: placement.NoDomain}
	for i, sub := range goal.Parts {
		if i < goal.NeedParts || size+len(goal.Members) < goal.Need {
			child, n := m.partOf(sub, pods)
			p.parts, size = append(p.parts, child), size+n
		}
	}
	for _, uid := range goal.Members[:min(max(goal.Need-size, 0), len(goal.Members))] {
		sh := m.shapeOf(pods[uid])
		if size++; len(p.lots) == 0 || p.lots[len(p.lots)-1].shape != sh {
			p.lots = append(p.lots, lot{shape: sh})
		}
		p.lots[len(p.lots)-1].count++
	}
	if goal.Required != "" {
		p.domains = m.domainsOf(goal.Required)
		if i := slices.IndexFunc(m.nodes, func(n Node) bool { return len(goal.Nodes) > 0 && n.Name == goal.Nodes[0] }); i >= 0 {
			p.home = p.domains[i]
		}
	}
	return p, size
}

func (m *model) domainsOf(label string) []int {
	if m.divisions[label] == nil {
		nodes := make([]*v1.Node, len(m.nodes))
		for i, node := range m.nodes {
			nodes[i] = node.Node
		}
		m.divisions[label] = m.levels.Level(label).Divide(nodes)
	}
	return m.divisions[label].Domains
}

// countInto adds the part's members to those of each shape.
func (p *part) countInto(lots []lot) []lot {
	for _, l := range p.lots {
		if i := slices.IndexFunc(lots, func(other lot) bool { return other.shape == l.shape }); i >= 0 {
			lots[i].count += l.count
		} else {
			lots = append(lots, l)
		}
	}
	for _, child := range p.parts {
		lots = child.countInto(lots)
	}
	return lots
}
