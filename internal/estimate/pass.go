package estimate

import (
	"slices"
	"time"

	"muster.dev/muster/pkg/apis/config"
)

// pass is one walk through the line, in which the first gangs that do not fit reserve room against the others.
type pass struct {
	*simulation
	reservations []reservation
	// rooms has what is left beside each set of reservations, and counted how many pods of a shape fit there.
	rooms   map[barring]room
	counted map[shapeBeside]int
}

type reservation struct {
	plan []placed
	// until is when its gang can start, and ends when that will have run. Each is zero if it is not known.
	until, ends time.Time
}

// barring has a bit for each reservation that a gang must keep out of.
type barring uint8

type shapeBeside struct {
	*shape
	barring
}

func newPass(s *simulation) *pass {
	return &pass{simulation: s, rooms: map[barring]room{}, counted: map[shapeBeside]int{}}
}

func (p *pass) forgetRooms() {
	clear(p.rooms)
	clear(p.counted)
}

func (p *pass) isExempt(e *entry) bool { return e.Queued && !p.args.Reservation.IncludeKueue }

func (p *pass) roomBeside(bars barring) room {
	if _, known := p.rooms[bars]; !known {
		p.rooms[bars] = p.copyOf(p.free)
		for i, r := range p.reservations {
			if bars&(1<<i) != 0 {
				p.rooms[bars].give(r.plan, -1)
			}
		}
	}
	return p.rooms[bars]
}

// plan returns where a gang can start now, or nil.
func (p *pass) plan(e *entry) []placed {
	p.steps++
	var bars barring
	ends := e.endAfter(p.now)
	for i, r := range p.reservations {
		if endsInTime := !ends.IsZero() && !ends.After(r.until); !endsInTime && !p.isExempt(e) {
			bars |= 1 << i
		}
	}
	key := shapeBeside{e.main.shape, bars}
	if _, known := p.counted[key]; !known {
		p.counted[key] = p.slots(p.roomBeside(bars), key.shape)
	}
	if p.counted[key] < e.main.count {
		return nil
	}
	return p.simulation.plan(e, p.roomBeside(bars), p.fullestFirst(e))
}

// reserve finds the room that is free first for a gang, if it may have a reservation.
func (p *pass) reserve(e *entry) {
	args := p.args.Reservation
	if args.Mode != config.Enabled || len(p.reservations) >= min(args.Limit, maxReservations) || p.isExempt(e) {
		return
	}
	if p.now.Before(e.rank.Created.Add(args.After)) {
		return
	}
	later := p.copyOf(p.roomBeside(1<<len(p.reservations) - 1))
	slots, nodes := p.slots(later, e.main.shape), p.fullestFirst(e)
	ending := p.endingWithReservations()
	for i, t := range ending {
		for j, pod := range t.plan {
			before := e.main.slotsIn(later.on(pod.node))
			if later.give(t.plan[j:j+1], 1); e.main.usable.has(pod.node) {
				slots += e.main.slotsIn(later.on(pod.node)) - before
			}
		}
		p.steps += len(t.plan)
		if slots < e.main.count || i+1 < len(ending) && ending[i+1].ends.Equal(t.ends) || p.steps > maxSteps {
			continue
		}
		if plan := p.simulation.plan(e, later, nodes); plan != nil {
			p.reservations = append(p.reservations, reservation{plan, t.ends, e.endAfter(t.ends)})
			return
		}
	}
	for _, t := range p.endless {
		later.give(t.plan, 1)
	}
	p.steps += len(p.endless)
	// It cannot know when it starts, so it keeps what is free.
	slices.Reverse(nodes)
	if plan := p.simulation.plan(e, later, nodes); plan != nil {
		p.reservations = append(p.reservations, reservation{plan: plan})
	}
}

// endingWithReservations adds the gangs that have one, since a later gang may wait until they have run.
func (p *pass) endingWithReservations() []*task {
	ending := p.ending
	for _, r := range p.reservations {
		if !r.ends.IsZero() {
			ending, p.steps = withTask(slices.Clone(ending), &task{plan: r.plan, ends: r.ends}), p.steps+len(ending)
		}
	}
	return ending
}
