package placement

import (
	"fmt"
	"slices"
)

// The functions here take the rest of the search as a continuation, and try
// their next option if it fails. Whatever they report, they undo their own
// choices; only the trial of a plan that was found stays.

// choose decides which nodes of the scope a group may use, and which of its parts start.
func (s *search) choose(g *Group, scope []int, rest func() bool) bool {
	// Each domain of the outermost required topology gets a greedy pass, whatever is left of the budget.
	outermost := s.choices == 0 && g.Required != nil && !s.preferring
	if g.Required != nil || s.followsPreference(g) {
		s.choices++
		defer func() { s.choices-- }()
	}
	option, tried := -1, false
	for nodes := range s.scopes(g, scope) {
		option++
		switch {
		case !outermost:
			if tried && !s.mayBacktrack() {
				return false
			}
		case option < s.Resume.domains:
			continue
		case tried && s.uncharged > s.total:
			// Pause, so that other pods are scheduled before the remaining domains are tried.
			s.rest = Cursor{domains: option, gaveUp: s.gaveUp}
			return false
		default:
			s.firstTry = true
		}
		tried = true
		if s.partsMayFit(g, nodes) && s.chooseIn(g, nodes, rest) {
			return true
		}
	}
	return false
}

func (s *search) followsPreference(g *Group) bool { return s.preferring && g.Preferred != nil }

func (s *search) chooseIn(g *Group, scope []int, rest func() bool) bool {
	first := len(s.tasks)
	s.tasks = append(s.tasks, s.newTasks(g.Lots, scope)...)
	defer func() { s.tasks = s.tasks[:first] }()
	return s.chooseParts(g.Parts, g.NeedParts, scope, func() bool {
		return s.require(requirement{tasks: slices.Clone(s.tasks[first:]), need: g.Least()}, rest)
	})
}

func (s *search) chooseParts(parts []*Group, need int, scope []int, rest func() bool) bool {
	if len(parts) > max(need, 0) {
		s.choices++
		defer func() { s.choices-- }()
	}
	if need <= 0 && rest() {
		return true
	}
	// A part beyond the needed ones can help only if its members satisfy the affinity or spread of others.
	if need <= 0 && !s.nonMonotonic {
		return false
	}
	for i := 0; i < len(parts) && len(parts)-i >= need; i++ {
		if (i > 0 || need <= 0) && !s.mayBacktrack() {
			break
		}
		if s.choose(parts[i], scope, func() bool { return s.chooseParts(parts[i+1:], need-1, scope, rest) }) {
			return true
		}
	}
	return false
}

// require adds a requirement, and goes on if the model can still meet them all.
func (s *search) require(q requirement, rest func() bool) bool {
	s.requirements = append(s.requirements, q)
	before := s.packed
	defer func() {
		s.requirements = s.requirements[:len(s.requirements)-1]
		s.setPacked(before)
	}()

	// Most often the new members fit around the earlier ones.
	if len(before) > 0 {
		done := map[*task]int{}
		for _, b := range before {
			done[b.task] += b.count
		}
		var more []batch
		var ok bool
		s.greedyPart(func() { more, ok = s.newBinPacking([]requirement{q}, s.spare, done).quick() })
		if ok {
			s.setPacked(slices.Concat(before, more))
			return rest()
		}
	}
	return s.repack() && rest()
}

// repack meets all requirements in the model, from scratch.
func (s *search) repack() bool {
	s.setPacked(nil)
	var p *binPacking
	var packed []batch
	var ok bool
	s.greedyPart(func() {
		p = s.newBinPacking(s.requirements, s.spare, nil)
		packed, ok = p.quick()
	})
	if !ok {
		packed, ok = p.thorough()
	}
	s.setPacked(packed)
	return ok
}

// setPacked brings the spare room up to date. Most often the old and the new packing begin alike.
func (s *search) setPacked(packed []batch) {
	same := 0
	for same < min(len(packed), len(s.packed)) && packed[same] == s.packed[same] {
		same++
	}
	for _, b := range s.packed[same:] {
		take(s.spare[b.node], s.Shapes[b.task.Shape].Demand, -b.count)
	}
	for _, b := range packed[same:] {
		take(s.spare[b.node], s.Shapes[b.task.Shape].Demand, b.count)
	}
	s.packed = packed
}

// partsMayFit is a quick bound: it counts how many equal parts each domain can hold. It spares the
// search from trying every way to put nine replicas into eight racks.
func (s *search) partsMayFit(g *Group, scope []int) bool {
	possible := 0
	left := map[string]int{}
	s.greedyPart(func() {
		for _, part := range g.Parts {
			need := part.Least()
			if part.Required == nil || need == 0 || len(scope) == 0 {
				possible++
				continue
			}
			var shapes []int
			for _, members := range part.AllShapeCounts() {
				shapes = append(shapes, members.Shape)
			}
			slices.Sort(shapes)
			shapes = slices.Compact(shapes)
			// Topologies of the same label share their Domains, so the address tells the label.
			kind := fmt.Sprint(&part.Required.Domains[0], shapes, need)
			if _, counted := left[kind]; !counted {
				left[kind] = s.copies(shapes, need, part.Required, scope)
			}
			if left[kind] > 0 {
				left[kind]--
				possible++
			}
		}
	})
	return possible >= g.NeedParts
}

// copies bounds how many groups of a size, made of some shapes, fit into one domain each.
func (s *search) copies(shapes []int, size int, t *Topology, scope []int) int {
	slots := map[int]int{}
	for _, node := range scope {
		for _, shape := range shapes {
			slots[t.Domains[node]] += s.slots(shape, node, s.free)
		}
	}
	s.own += len(scope) * len(shapes)
	delete(slots, NoDomain)
	copies := 0
	for _, n := range slots {
		copies += n / size
	}
	return copies
}
