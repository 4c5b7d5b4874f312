package placement

import "slices"

// The functions here take the rest of the search as a continuation, and try
// their next option if it fails. Whatever they report, they undo their own
// choices; only the trial of a plan that was found stays.

// choose decides which nodes of the scope a group may use, and which of its parts start.
func (s *search) choose(g *Group, in scope, rest func() bool) bool {
	in = s.scopeFor(g, in)
	// Each domain of the outermost required topology gets a greedy pass, whatever is left of the budget.
	outermost := s.choices == 0 && g.Required != nil && !s.preferring
	if g.Required != nil || s.followsPreference(g) {
		s.choices++
		defer func() { s.choices-- }()
	}
	option, tried := -1, false
	for confined := range s.scopes(g, in) {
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
		if s.chooseIn(g, confined, rest) {
			return true
		}
	}
	return false
}

func (s *search) followsPreference(g *Group) bool {
	return s.preferring && (g.Preferred != nil || s.followsTree(g))
}

func (s *search) chooseIn(g *Group, in scope, rest func() bool) bool {
	if !s.partsMayFit(g, in) {
		return false
	}
	first := len(s.tasks)
	s.tasks = append(s.tasks, s.newTasks(g.Lots, in)...)
	defer func() { s.tasks = s.tasks[:first] }()
	return s.chooseParts(g.Parts, g.NeedParts, in, func() bool {
		q := requirement{tasks: slices.Clone(s.tasks[first:]), need: g.Least()}
		return (g != s.Root || s.spreadsAllow(q)) && s.require(q, rest)
	})
}

func (s *search) chooseParts(parts []*Group, need int, in scope, rest func() bool) bool {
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
		if s.choose(parts[i], in, func() bool { return s.chooseParts(parts[i+1:], need-1, in, rest) }) {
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
		s.take(s.spare, b.task.Shape, b.node, -b.count)
	}
	for _, b := range packed[same:] {
		s.take(s.spare, b.task.Shape, b.node, b.count)
	}
	s.packed = packed
}
