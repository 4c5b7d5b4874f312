package placement

import "slices"

// division is some nodes by their domains. It keeps the room that it has counted in each, because
// a gang of many segments asks for that once for each of them.
type division struct {
	nodes     []int
	domainOf  []int
	parts     []*divisionPart
	partsByID map[int]*divisionPart
}

// divisionPart is the nodes of one domain.
type divisionPart struct {
	id    int
	nodes []int
	// counted has the shapes that were counted since the room of one of the nodes last changed.
	counted []shapeSlots
}

// shapeSlots is how many members of a shape fit in the free room, and in the spare room.
type shapeSlots struct{ shape, free, spare int }

// sameSlice reports whether two slices have the same memory. Topologies of one label share their Domains.
func sameSlice(a, b []int) bool { return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0]) }

// divide leaves out the nodes that are in no domain.
func (s *search) divide(t *Topology, nodes []int) []*divisionPart {
	i := slices.IndexFunc(s.divisions, func(d *division) bool { return sameSlice(d.domainOf, t.Domains) })
	if i < 0 {
		i, s.divisions = len(s.divisions), append(s.divisions, nil)
	} else if sameSlice(s.divisions[i].nodes, nodes) {
		return s.divisions[i].parts
	}
	d := &division{nodes: nodes, domainOf: t.Domains, partsByID: map[int]*divisionPart{}}
	for _, node := range nodes {
		id := t.Domains[node]
		if id == NoDomain {
			continue
		}
		part := d.partsByID[id]
		if part == nil {
			part = &divisionPart{id: id}
			d.partsByID[id], d.parts = part, append(d.parts, part)
		}
		part.nodes = append(part.nodes, node)
	}
	s.own += len(nodes)
	s.divisions[i] = d
	return d.parts
}

func (s *search) slotsIn(part *divisionPart, shape int) shapeSlots {
	if i := slices.IndexFunc(part.counted, func(slots shapeSlots) bool { return slots.shape == shape }); i >= 0 {
		return part.counted[i]
	}
	slots := shapeSlots{shape: shape}
	for _, node := range part.nodes {
		slots.free += s.slots(shape, node, s.free)
		slots.spare += s.slots(shape, node, s.spare)
	}
	s.own += len(part.nodes)
	if len(part.counted) < maxCountedShapes {
		part.counted = append(part.counted, slots)
	}
	return slots
}

// maxCountedShapes keeps the look for a count shorter than counting again.
const maxCountedShapes = 8

// take uses up the room of count members on a node, or with a negative count gives it back.
func (s *search) take(r room, shape, node, count int) {
	take(r[node], s.Shapes[shape].Demand, count)
	s.roomChanged(node)
}

func (s *search) roomChanged(node int) {
	for _, d := range s.divisions {
		if part := d.partsByID[d.domainOf[node]]; part != nil {
			part.counted = part.counted[:0]
		}
	}
}
