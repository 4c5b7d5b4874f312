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
	// Gangs is 0 for plain pods, of which there are then Size.
	Gangs   int     `json:"gangs"`
	Size    int     `json:"size"`
	Shape   shape   `json:"shape"`
	Targets targets `json:"targets"`
}

// A kind says how a load runs.
type kind string

const (
	// In a burst, all pods fit at once.
	burst kind = "burst"
	// In a backlog, the nodes are full and the gangs wait. See runBacklog.
	backlog kind = "backlog"
)

// A shape is what a pod asks for.
type shape string

const (
	small     shape = "small"
	wholeNode shape = "whole-node"
	// An apart pod is small, and shares no node with another of its gang.
	apart shape = "anti-affine"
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

func gangTargets(speedup float64) targets {
	return targets{Speedup: speedup, CPU: 0.25, Memory: memoryTarget, WritesEach: 2, Floor: 1.5}
}

var loads = []load{
	{Name: "many", Kind: burst, Nodes: 5000, Gangs: 1000, Size: 3, Shape: small, Targets: gangTargets(4)},
	{Name: "large", Kind: burst, Nodes: 5000, Gangs: 3, Size: 1000, Shape: small, Targets: gangTargets(4)},
	{Name: "gpu", Kind: burst, Nodes: 4000, Gangs: 60, Size: 64, Shape: wholeNode, Targets: gangTargets(4)},
	{Name: "apart", Kind: burst, Nodes: 2000, Gangs: 4, Size: 250, Shape: apart, Targets: gangTargets(3)},
	{Name: "waiting", Kind: backlog, Nodes: 500, Gangs: 100, Size: 16, Shape: wholeNode,
		Targets: targets{CPU: 0.25, Memory: memoryTarget, Writes: 0.25, StartTime: 0.1}},
	{Name: "plain", Kind: burst, Nodes: 1000, Size: 3000, Shape: small, Targets: targets{Speedup: 1, Memory: memoryTarget}},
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
	scale := func(n *int) { *n = max(1, int(math.Round(float64(*n)*factor))) }
	scale(&l.Nodes)
	if l.Gangs > l.Size {
		scale(&l.Gangs)
	} else {
		scale(&l.Size)
	}
	// Rounding must not take away room that the load counts on.
	switch {
	case l.Kind == backlog:
		l.Nodes = max(l.Nodes, l.Size)
	case l.Shape != small:
		l.Nodes = max(l.Nodes, l.pods())
	}
	return l
}

func (l load) pods() int { return max(1, l.Gangs) * l.Size }

// allPods includes those that arrive while the load runs.
func (l load) allPods() int {
	if l.Kind == backlog {
		return l.pods() + l.Size*smallGangSize
	}
	return l.pods()
}

func (l load) title() string {
	switch {
	case l.Kind == backlog:
		return fmt.Sprintf("%s full nodes; %s gangs of %s waiting", count(l.Nodes), count(l.Gangs), count(l.Size))
	case l.Gangs == 0:
		return fmt.Sprintf("%s nodes; %s plain pods", count(l.Nodes), count(l.Size))
	}
	return fmt.Sprintf("%s nodes; %s gangs of %s %s pods", count(l.Nodes), count(l.Gangs), count(l.Size), l.Shape)
}

// boundAtEnd is how many pods have a node once the load has run. In a
// backlog, a member of one gang takes the place of each filler that goes.
func (l load) boundAtEnd() int {
	if l.Kind == backlog {
		return l.Nodes + l.Size*smallGangSize
	}
	return l.pods()
}
