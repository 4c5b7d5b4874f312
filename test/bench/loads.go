package main

import (
	"fmt"
	"math"
	"strings"
)

// A load is a cluster and the pods that exist before the scheduler starts.
type load struct {
	Name  string `json:"name"`
	Kind  kind   `json:"kind"`
	Nodes int    `json:"nodes"`
	// Racks is set if the nodes have labels for their rack and zone.
	Racks bool `json:"racks,omitempty"`
	// Fillers are pods that are bound already, one node after another.
	Fillers     int   `json:"fillers,omitempty"`
	FillerShape shape `json:"fillerShape,omitempty"`
	// Gangs is 0 for plain pods, of which there are then Size.
	Gangs   int     `json:"gangs"`
	Size    int     `json:"size"`
	Shape   shape   `json:"shape"`
	Rule    rule    `json:"rule,omitempty"`
	Targets targets `json:"targets"`
}

// A kind says how a load runs.
type kind string

const (
	// In a burst, all pods fit at once.
	burst kind = "burst"
	// A preemption is a burst that fits once fillers have been evicted.
	preemption kind = "preemption"
	// In a backlog, the nodes are full and the gangs wait. See runBacklog.
	backlog kind = "backlog"
	// A turnover is like a backlog, but one gang after another gets room. See runTurnover.
	turnover kind = "turnover"
	// In a stall, urgent pods arrive while a gang is hard to schedule. See runStall.
	stall kind = "stall"
)

// A shape is what a pod asks for.
type shape string

const (
	small     shape = "small"
	wholeNode shape = "whole-node"
	// An apart pod is small, and shares no node with another of its gang.
	apart shape = "anti-affine"
	// These ask for GPUs, and leave room for small pods.
	oneGPU  shape = "1-GPU"
	allGPUs shape = "8-GPU"
	// With these, no two gangs ask for the same.
	someGPUsVaried shape = "different 1- to 4-GPU"
	allGPUsVaried  shape = "different 8-GPU"
	// allDevices is a claim for all the GPUs of a node, which DRA has.
	allDevices shape = "DRA"
)

// A rule constrains where the members of a gang go.
type rule string

const (
	spreadOverZones rule = "spread over zones"
	requireOwnRack  rule = "require their own rack"
	preferOwnRack   rule = "prefer their own rack"
	selectHost      rule = "select their hosts"
)

// targets bound Muster's medians. Those that are 0 do not apply.
type targets struct {
	// Speedup is the least multiple of the stock scheduler's pods a second.
	Speedup float64 `json:"speedup,omitempty"`
	// These are the largest multiples of the stock scheduler's figures.
	CPU       float64 `json:"cpu,omitempty"`
	Memory    float64 `json:"memory,omitempty"`
	Writes    float64 `json:"writes,omitempty"`
	StartTime float64 `json:"startTime,omitempty"`
	// WritesEach is the most writes for each pod and for each gang.
	WritesEach int `json:"writesEach,omitempty"`
	// Floor is the largest multiple of the floor's time: a goal beyond the targets.
	Floor float64 `json:"floor,omitempty"`
}

const memoryTarget = 1.25

func uniformTargets(speedup float64) targets {
	return targets{Speedup: speedup, CPU: 0.25, Memory: memoryTarget, WritesEach: 2, Floor: 1.5}
}

var loads = []load{
	{Name: "many", Kind: burst, Nodes: 5000, Gangs: 1000, Size: 3, Shape: small, Targets: uniformTargets(4)},
	{Name: "large", Kind: burst, Nodes: 5000, Gangs: 3, Size: 1000, Shape: small, Targets: uniformTargets(4)},
	{Name: "gpu", Kind: burst, Nodes: 4000, Gangs: 60, Size: 64, Shape: wholeNode, Targets: uniformTargets(4)},
	{Name: "apart", Kind: burst, Nodes: 2000, Gangs: 4, Size: 250, Shape: apart, Targets: uniformTargets(3)},
	{Name: "waiting", Kind: backlog, Nodes: 500, Fillers: 500, FillerShape: wholeNode, Gangs: 100, Size: 16, Shape: wholeNode,
		Targets: targets{CPU: 0.25, Memory: memoryTarget, Writes: 0.25, StartTime: 0.1}},
	{Name: "plain", Kind: burst, Nodes: 1000, Size: 3000, Shape: small, Targets: targets{Speedup: 1, Memory: memoryTarget}},

	{Name: "mixed", Kind: burst, Nodes: 2000, Racks: true, Fillers: 10_000, FillerShape: small, Gangs: 200, Size: 12, Shape: someGPUsVaried,
		Targets: targets{Speedup: 8, CPU: 1.0 / 8}},
	{Name: "devices", Kind: burst, Nodes: 1000, Racks: true, Gangs: 14, Size: 64, Shape: allDevices,
		Targets: targets{Speedup: 4, CPU: 1.0 / 7}},
	{Name: "spread", Kind: burst, Nodes: 2000, Racks: true, Gangs: 8, Size: 200, Shape: allGPUs, Rule: spreadOverZones,
		Targets: targets{Speedup: 6, CPU: 1.0 / 8}},
	{Name: "required", Kind: burst, Nodes: 2000, Racks: true, Gangs: 160, Size: 10, Shape: allGPUs, Rule: requireOwnRack,
		Targets: targets{Speedup: 6, CPU: 1.0 / 8}},
	{Name: "preferred", Kind: burst, Nodes: 2000, Racks: true, Fillers: 3000, FillerShape: apart, Gangs: 25, Size: 64, Shape: allGPUs, Rule: preferOwnRack,
		Targets: targets{Speedup: 6, CPU: 1.0 / 8}},
	{Name: "hosts", Kind: burst, Nodes: 2000, Racks: true, Gangs: 4, Size: 400, Shape: allGPUs, Rule: selectHost,
		Targets: targets{Speedup: 3, CPU: 1.0 / 4}},
	{Name: "preemption", Kind: preemption, Nodes: 500, Racks: true, Fillers: 4000, FillerShape: oneGPU, Gangs: 1, Size: 128, Shape: allGPUs,
		Targets: targets{Speedup: 1.5, Writes: 1}},
	{Name: "stall-victims", Kind: stall, Nodes: 1000, Racks: true, Fillers: 1000, FillerShape: allGPUs, Gangs: 1, Size: 256, Shape: allGPUs, Rule: spreadOverZones,
		Targets: targets{StartTime: 1.0 / 20}},
	{Name: "stall-claims", Kind: stall, Nodes: 500, Racks: true, Gangs: 1, Size: 501, Shape: allDevices,
		Targets: targets{StartTime: 1.0 / 20}},
	{Name: "turnover", Kind: turnover, Nodes: 1000, Racks: true, Fillers: 1000, FillerShape: allGPUs, Gangs: 2000, Size: 4, Shape: allGPUsVaried,
		Targets: targets{CPU: 1.0 / 20, StartTime: 1.0 / 16}},
}

func loadNames() string {
	var names []string
	for _, l := range loads {
		names = append(names, l.Name)
	}
	return strings.Join(names, ", ")
}

// scaled multiplies the nodes, and the larger of the gangs' number and size,
// so that many small gangs stay small and a few large ones stay few.
func (l load) scaled(factor float64) load {
	full := l
	scale := func(n *int) { *n = max(1, int(math.Round(float64(*n)*factor))) }
	scale(&l.Nodes)
	if l.Gangs > l.Size {
		scale(&l.Gangs)
	} else {
		scale(&l.Size)
	}
	// Rounding must neither take away room that the load counts on, nor make room where it counts on none.
	switch {
	case !full.fits():
		l.Size = l.Nodes + 1
	case l.Kind == backlog:
		l.Nodes = max(l.Nodes, l.Size)
	case l.Kind == turnover:
		l.Nodes = max(l.Nodes, l.rounds()*l.Size)
	case l.Shape != small && l.Shape != someGPUsVaried:
		l.Nodes = max(l.Nodes, l.pods())
	}
	l.Fillers = full.Fillers * l.Nodes / full.Nodes
	return l
}

func (l load) pods() int { return max(1, l.Gangs) * l.Size }

// fits is false for a gang that no eviction can make room for.
func (l load) fits() bool { return l.Kind != stall || l.Size <= l.Nodes }

// preempts reports whether the gangs have a higher priority than the fillers.
func (l load) preempts() bool { return l.Kind == preemption || l.Kind == stall }

// hasFloor reports whether it is valid to bind the pods round-robin.
func (l load) hasFloor() bool {
	return l.Kind == burst && l.Fillers == 0 && l.Rule == "" && l.Shape != allDevices
}

// allPods includes the small gangs of a backlog.
func (l load) allPods() int {
	if l.Kind == backlog {
		return l.pods() + l.Size*smallGangSize
	}
	return l.pods()
}

func (l load) title() string {
	nodes := count(l.Nodes) + " nodes"
	if l.Fillers > 0 {
		nodes += fmt.Sprintf(" run %s %s pods", count(l.Fillers), l.FillerShape)
	}
	pods := fmt.Sprintf("%s gangs of %s %s pods", count(l.Gangs), count(l.Size), l.Shape)
	switch l.Gangs {
	case 0:
		pods = count(l.Size) + " plain pods"
	case 1:
		pods = fmt.Sprintf("a gang of %s %s pods", count(l.Size), l.Shape)
	}
	if l.Rule != "" {
		pods += " that " + string(l.Rule)
	}
	return nodes + "; " + pods
}

// boundAtEnd is how many pods the scheduler has bound once the load has run, without the urgent pods of a stall.
func (l load) boundAtEnd() int {
	switch {
	case l.Kind == backlog:
		return l.Size + l.Size*smallGangSize
	case l.Kind == turnover:
		return l.rounds() * l.Size
	case !l.fits():
		return 0
	}
	return l.pods()
}
