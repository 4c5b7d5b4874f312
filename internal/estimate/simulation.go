package estimate

import (
	"cmp"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"muster.dev/muster/internal/order"
	"muster.dev/muster/internal/topology"
	"muster.dev/muster/pkg/apis/config"
	"muster.dev/muster/pkg/gang"
)

const (
	// maxSteps bounds an estimate at some tenths of a second. A step is a look at one node or one gang.
	maxSteps = 30_000_000
	// maxReservations is how many are played, whatever the arguments allow.
	maxReservations = 8
)

type simulation struct {
	model
	args       *config.MusterArgs
	began, now time.Time
	steps      int

	free   room
	shares order.Shares
	// line has the gangs that have not started.
	line []*entry
	// partlyBound has those that have members on nodes.
	partlyBound map[gang.ID]*entry
	// ending is in the order of the ends.
	ending, endless []*task
}

// entry is a gang in the line.
type entry struct {
	Waiting
	root *part
	// lots counts its members by shape, and main is the most numerous.
	lots   []lot
	main   lot
	usable *nodeSet
	// rank is as it would be at the simulation's time.
	rank    gang.Rank
	outlook Outlook
}

// endAfter returns when the gang would end if it started at some time, or zero. One whose deadline has passed by then ends at once.
func (e *entry) endAfter(start time.Time) time.Time {
	end := e.Lifespan.End(start)
	if !end.IsZero() && !end.After(start) {
		return start.Add(time.Second)
	}
	return end
}

// task is some pods that end together.
type task struct {
	work gang.ID
	plan []placed
	uses order.Amounts
	ends time.Time
}

func newSimulation(c Cluster) *simulation {
	s := &simulation{
		model: model{
			nodes: c.Nodes, requests: c.Requests, levels: topology.NewLevels(c.Args.Topology.Levels),
			allocatable: map[string][]int64{}, allowed: map[string][]bool{},
			shapes: map[string]*shape{}, nodeSets: map[string]*nodeSet{}, divisions: map[string]*topology.Division{},
		},
		args: c.Args, began: c.Now, now: c.Now, shares: order.Shares{Capacity: c.Shares.Capacity, Weights: c.Shares.Weights},
	}
	s.partlyBound = map[gang.ID]*entry{}
	for _, w := range c.Waiting {
		e := s.newEntry(w)
		if s.line = append(s.line, e); w.Goal.Have > 0 {
			s.partlyBound[w.ID] = e
		}
	}
	for _, sh := range s.shapes {
		sh.takes = s.quantities(sh.amounts)
	}
	s.free.quantities = len(s.resources)
	for _, node := range c.Nodes {
		s.free.free = append(s.free.free, s.quantities(node.Allocatable)...)
	}
	// Sorted by their ends, the pods are each added at the end of the list.
	for _, pod := range slices.SortedFunc(slices.Values(c.Running), func(a, b Running) int { return a.Ends.Compare(b.Ends) }) {
		s.begin(&task{work: pod.Work, plan: []placed{{pod.Node, s.quantities(pod.Takes)}}, uses: pod.Takes, ends: pod.Ends})
	}
	return s
}

func (s *simulation) newEntry(w Waiting) *entry {
	pods := make(map[types.UID]*v1.Pod, len(w.Pods))
	for _, pod := range w.Pods {
		pods[pod.UID] = pod
	}
	e := &entry{Waiting: w, rank: w.Rank}
	e.root, _ = s.partOf(w.Goal, pods)
	if e.lots = e.root.countInto(nil); len(e.lots) == 0 { // The goal needs none of them in particular.
		e.root.lots = []lot{{s.shapeOf(w.Pods[0]), 1}}
		e.lots = e.root.lots
	}
	e.main = slices.MaxFunc(e.lots, func(a, b lot) int { return a.count - b.count })
	if e.usable = e.main.usable; len(e.lots) > 1 {
		e.usable = s.nodeSetOf(func(node int) bool {
			return slices.ContainsFunc(e.lots, func(l lot) bool { return l.usable.has(node) })
		})
	}
	return e
}

// begin takes a task's room. A declared end that has passed says nothing of when it will end.
func (s *simulation) begin(t *task) {
	s.use(t, 1)
	if !t.ends.After(s.now) {
		s.endless = append(s.endless, t)
		return
	}
	s.ending = withTask(s.ending, t)
}

// withTask keeps some tasks in the order of their ends.
func withTask(ending []*task, t *task) []*task {
	after, _ := slices.BinarySearchFunc(ending, t, func(a, b *task) int { return cmp.Or(a.ends.Compare(b.ends), -1) })
	return slices.Insert(ending, after, t)
}

func (s *simulation) use(t *task, sign int64) {
	if s.free.give(t.plan, -sign); s.isFair() {
		s.shares.Add(t.work.Namespace, t.uses, sign)
	}
}

func (s *simulation) isFair() bool { return order.Order{Queue: s.args.Queue}.IsFair() }

func (s *simulation) sort() {
	const sortSteps = 10
	s.steps += sortSteps * (len(s.line) + len(s.shares.Used))
	places := s.shares.Places()
	for _, e := range s.line {
		if e.rank.Share = places[e.ID.Namespace]; !(order.Order{Queue: s.args.Queue}).IsBySize(e.rank, s.now) {
			e.rank.Size = 0
		}
	}
	slices.SortStableFunc(s.line, func(a, b *entry) int { return a.rank.Compare(b.rank) })
}

func (s *simulation) run() {
	empty := s.copyOf(s.free)
	for _, t := range slices.Concat(s.ending, s.endless) {
		empty.give(t.plan, 1)
	}
	s.line = slices.DeleteFunc(s.line, func(e *entry) bool {
		if s.steps <= maxSteps && s.plan(e, empty, e.usable.indexes) == nil {
			e.outlook.Unknown = neverFits
		}
		return e.outlook.Unknown != ""
	})
	for s.serve(); len(s.line) > 0 && len(s.ending) > 0 && s.steps <= maxSteps; s.serve() {
		for s.now = s.ending[0].ends; len(s.ending) > 0 && s.ending[0].ends.Equal(s.now); s.ending = s.ending[1:] {
			s.use(s.ending[0], -1)
			s.dropOwner(s.ending[0])
		}
		s.sort()
	}
}

// dropOwner takes a partly bound gang out of the line when its own pods end, since their room would not complete it.
func (s *simulation) dropOwner(ended *task) {
	if e := s.partlyBound[ended.work]; e != nil && e.outlook.Start.IsZero() && e.outlook.Unknown == "" {
		e.outlook.Unknown = ownPodsEnd
		s.line = slices.DeleteFunc(s.line, func(other *entry) bool { return other == e })
	}
}

// serve goes through the line once, as the scheduler does when room is freed.
func (s *simulation) serve() {
	pass := newPass(s)
	for i := 0; i < len(s.line) && s.steps <= maxSteps; i++ {
		e := s.line[i]
		plan := pass.plan(e)
		refused := e.Refused && s.now.Equal(s.began)
		if plan == nil || refused && len(pass.reservations) > 0 { // The scheduler may have reserved other nodes than this has.
			pass.reserve(e)
			continue
		}
		s.line, i = slices.Delete(s.line, i, i+1), i-1
		if refused {
			e.outlook.Unknown = notCounted
			continue
		}
		s.start(e, plan)
		if pass.forgetRooms(); s.isFair() {
			s.sort()
			pass, i = newPass(s), -1
		}
	}
}

func (s *simulation) start(e *entry, plan []placed) {
	t := &task{work: e.ID, plan: plan, uses: order.Amounts{}, ends: e.endAfter(s.now)}
	for _, l := range e.lots {
		t.uses.Add(l.amounts, int64(l.count))
	}
	e.outlook.Start = s.now
	s.begin(t)
}
