package main

import (
	"strings"
	"testing"
)

// placed binds a load's pods, in order, to the nodes of these numbers. The other pods wait.
func placed(l load, nodes ...int) objects {
	o := l.objects("any")
	for i, node := range nodes {
		o.pods[i].Spec.NodeName = numbered(mainPool, node)
	}
	return o
}

func twoGangsOfTwo(s shape) load { return load{Nodes: 4, Gangs: 2, Size: 2, Shape: s} }

func TestCheckPlacement(t *testing.T) {
	wrongPool := placed(twoGangsOfTwo(small), 0, 1)
	wrongPool.pods[1].Spec.NodeSelector = map[string]string{poolLabel: sparePool}
	inTwoRacks := func(r rule) load { return load{Nodes: 40, Racks: true, Gangs: 1, Size: 2, Shape: allGPUs, Rule: r} }
	crowd := load{Nodes: 1, Size: 111, Shape: small}

	for name, test := range map[string]struct {
		objects objects
		bound   int
		fault   string
	}{
		"full nodes":                   {placed(twoGangsOfTwo(wholeNode), 0, 1, 2, 3), 4, ""},
		"a gang that waits whole":      {placed(twoGangsOfTwo(small), 0, 0), 2, ""},
		"strangers that share a node":  {placed(twoGangsOfTwo(apart), 0, 1, 0, 1), 4, ""},
		"as many pods as a node takes": {placed(crowd, make([]int, 110)...), 110, ""},
		"a gang that spreads":          {placed(inTwoRacks(spreadOverZones), 0, 20), 2, ""},
		"a gang in its rack":           {placed(inTwoRacks(requireOwnRack), 0, 1), 2, ""},

		"a gang left out":        {placed(twoGangsOfTwo(small), 0, 0), 4, "2 pods are bound, not 4"},
		"a gang too many":        {placed(twoGangsOfTwo(small), 0, 0, 0, 0), 2, "4 pods are bound, not 2"},
		"a gang in part":         {placed(twoGangsOfTwo(small), 0, 1, 2), 3, "gang gang-00001 has 1 of 2 pods bound"},
		"too few GPUs":           {placed(twoGangsOfTwo(wholeNode), 0, 1, 2, 0), 4, "node main-00000 has 8 nvidia.com/gpu, and its pods ask for 16"},
		"too many pods":          {placed(crowd, make([]int, 111)...), 111, "has 110 pods, and its pods ask for 111"},
		"members on one node":    {placed(twoGangsOfTwo(apart), 0, 1, 2, 2), 4, "shares node main-00002 with gang-00001-00001"},
		"a gang in one zone":     {placed(inTwoRacks(spreadOverZones), 0, 1), 2, "gang gang-00000 is not spread"},
		"a gang in two racks":    {placed(inTwoRacks(requireOwnRack), 0, 20), 2, "gang gang-00000 is not together"},
		"the wrong pool":         {wrongPool, 2, "pod gang-00000-00001 does not select its node"},
		"a node that is missing": {placed(twoGangsOfTwo(small), 0, 9), 2, "node main-00009, which does not exist"},
		"a flood of faults":      {placed(load{Nodes: 1, Gangs: 1, Size: 4, Shape: apart}, 0, 0, 0, 0), 4, "and 2 more faults"},
	} {
		t.Run(name, func(t *testing.T) {
			switch err := checkPlacement(test.objects, test.bound); {
			case test.fault == "" && err != nil:
				t.Errorf("refused a valid placement: %v", err)
			case test.fault != "" && (err == nil || !strings.Contains(err.Error(), test.fault)):
				t.Errorf("got %v, want %q", err, test.fault)
			}
		})
	}
}

func TestBareBindingsAreValidAtAnyScale(t *testing.T) {
	for _, scale := range []float64{0.0001, 0.01, 0.04, 1} {
		for _, l := range loads {
			if !l.hasFloor() {
				continue
			}
			l = l.scaled(scale)
			nodes := make([]int, l.pods())
			for i := range nodes {
				nodes[i] = i % l.Nodes
			}
			if err := checkPlacement(placed(l, nodes...), l.boundAtEnd()); err != nil {
				t.Errorf("%s at scale %g: %v", l.Name, scale, err)
			}
		}
	}
}
