package cli

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"muster.dev/muster/internal/topology"
)

// drawnLevels returns the levels that some nodes have, but for one of hosts, which would repeat the nodes.
func drawnLevels(tree topology.Tree, nodes []nodeRoom) topology.Tree {
	return slices.DeleteFunc(slices.Clone(tree), func(d *topology.Division) bool { return d.IsHosts() || !anyHas(nodes, d.Label) })
}

func anyHas(nodes []nodeRoom, label string) bool {
	return slices.ContainsFunc(nodes, func(n nodeRoom) bool { return n.node.Labels[label] != "" })
}

// drawTree draws each domain above those within it. It leaves out the narrowest levels if there would be too many lines.
func (c *nodesCommand) drawTree(nodes []nodeRoom, levels topology.Tree) error {
	var notes []string
	depth := len(levels) + 1
	t := newTreeDrawing(nodes, levels, depth)
	for ; len(t.rooms) > maxLines && !c.wide && depth > 1; t = newTreeDrawing(nodes, levels, depth) {
		depth, notes = depth-1, []string{"The narrowest levels are left out; -o wide shows all, and -l selects some nodes."}
	}
	lines := make([]line, len(t.rooms))
	for level, rooms := range t.byLevel {
		for i, drawn := range withBars(rooms) {
			lines[t.lineNumbers[level][i]] = drawn
		}
	}
	if slices.ContainsFunc(t.byLevel, func(rooms []*roomReport) bool { return markUnit(rooms) > 1 }) {
		notes = slices.Insert(notes, 0, "The bars of each level have a scale of their own.")
	}
	return c.printLines("Domain", lines, groupNodes(nodes, func(*v1.Node) string { return "" })[0].roomReport, notes)
}

// treeDrawing is the lines of a tree. The level after the last is that of the nodes.
type treeDrawing struct {
	levels topology.Tree
	rooms  []*roomReport
	// byLevel has the same rooms, and lineNumbers the place of each among all.
	byLevel     [][]*roomReport
	lineNumbers [][]int
}

func newTreeDrawing(nodes []nodeRoom, levels topology.Tree, depth int) *treeDrawing {
	t := &treeDrawing{levels: levels, byLevel: make([][]*roomReport, depth), lineNumbers: make([][]int, depth)}
	t.add(nodes, 0, "")
	return t
}

// add draws some nodes from a level on, and reports whether that has made any line.
func (t *treeDrawing) add(nodes []nodeRoom, level int, branches string) bool {
	for level < len(t.levels) && !anyHas(nodes, t.levels[level].Label) {
		level++
	}
	if level >= len(t.byLevel) {
		return false
	}
	groups := groupNodes(nodes, func(node *v1.Node) string { return t.name(node, level) })
	for i, g := range groups {
		branch, below := "|- ", "|  "
		if i == len(groups)-1 {
			branch, below = "`- ", "   "
		}
		if level == 0 {
			branch, below = "", ""
		}
		g.Name = branches + branch + g.Name
		t.byLevel[level], t.lineNumbers[level] = append(t.byLevel[level], g.roomReport), append(t.lineNumbers[level], len(t.rooms))
		t.rooms = append(t.rooms, g.roomReport)
		if t.add(g.nodes, level+1, branches+below) {
			g.Users, g.Holders = nil, nil // The lines below name them.
		}
	}
	return true
}

func (t *treeDrawing) name(node *v1.Node, level int) string {
	if level == len(t.levels) {
		return node.Name
	}
	noun, value := t.levels[level].Noun(), node.Labels[t.levels[level].Label]
	switch {
	case value == "":
		return "no " + noun
	case strings.HasPrefix(value, noun):
		return value
	}
	return noun + " " + value
}
