package lifecycle_test

import (
	"cmp"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"muster.dev/muster/internal/lifecycle"
	"muster.dev/muster/internal/preemption"
	"muster.dev/muster/internal/simcluster"
	"muster.dev/muster/pkg/apis/config"
	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/holds"
	"muster.dev/muster/pkg/sources"
)

var seeds = flag.Int("seeds", 300, "random clusters in each property test")

const (
	gpusPerNode = 4
	maxGrace    = 2 * time.Minute
)

// randomCluster does random things to a small cluster. Its log is printed if a test fails.
type randomCluster struct {
	*simcluster.Cluster
	t         *testing.T
	rng       *rand.Rand
	args      *config.MusterArgs
	workloads []*simcluster.Workload
	trace     scenario

	// heldSince has when each hold began. A preemption's is renewed when its room is chosen anew, and a reservation's when it lacks less.
	heldSince map[holdKey]heldFor
	lacking   map[gang.ID]float64
	// arrived is how many members of each gang last had room on new nodes. More of them renew its hold.
	arrived map[gang.ID]int
	// expired counts each gang's reservations that have run out of patience.
	expired map[gang.ID]int
	// preemptions counts each gang's evictions.
	preemptions map[gang.ID]int
	// placeholders and kept are what each gang asks of the autoscaler.
	placeholders, kept map[gang.ID]int
}

type holdKey struct {
	purpose contention.Purpose
	pod     types.UID
	node    string
}

type heldFor struct {
	gang  gang.ID
	since time.Time
}

func forEachSeed(t *testing.T, test func(*randomCluster)) {
	for seed := range *seeds {
		if !t.Run(fmt.Sprint(seed), func(t *testing.T) { test(newRandomCluster(t, seed)) }) {
			return
		}
	}
}

func newRandomCluster(t *testing.T, seed int) *randomCluster {
	c := &randomCluster{t: t, rng: rand.New(rand.NewPCG(uint64(seed), 0)), args: simcluster.DefaultArgs(), heldSince: map[holdKey]heldFor{}, lacking: map[gang.ID]float64{}, preemptions: map[gang.ID]int{}, expired: map[gang.ID]int{}}
	c.args.Repair.After = pick(c, 20*time.Second, 10*time.Minute)
	c.args.Reservation.After = pick(c, time.Second, 5*time.Minute)
	c.args.Autoscaling.Mode = pick(c, config.Disabled, config.Enabled)
	c.arrived, c.placeholders, c.kept = map[gang.ID]int{}, map[gang.ID]int{}, map[gang.ID]int{}
	c.Cluster = simcluster.New(c.args)
	c.trace.Cluster = c.Cluster
	// Most things are quick, and some so slow that much else comes between.
	c.Latency = func() time.Duration { return c.upTo(pick(c, time.Millisecond, time.Millisecond, 50*time.Millisecond)) }
	c.OnStep = c.observe
	for i := range 2 + c.rng.IntN(5) {
		c.AddNode(fmt.Sprint("n", i), gpusPerNode)
	}
	t.Cleanup(func() {
		if t.Failed() {
			c.trace.show()
			t.Log("\n" + c.trace.out.String())
		}
	})
	return c
}

func pick[T any](c *randomCluster, options ...T) T { return options[c.rng.IntN(len(options))] }

func (c *randomCluster) upTo(d time.Duration) time.Duration {
	return time.Duration(c.rng.Int64N(int64(d)))
}

func (c *randomCluster) oneIn(n int) bool { return c.rng.IntN(n) == 0 }

func (c *randomCluster) logf(format string, args ...any) {
	fmt.Fprintf(&c.trace.out, "%v * %s\n", c.Now().Sub(simcluster.Epoch), fmt.Sprintf(format, args...))
}

func (c *randomCluster) submit(w *simcluster.Workload, pods int) {
	w.Name = fmt.Sprint("w", len(c.workloads))
	c.workloads = append(c.workloads, w)
	shown := *w
	if shown.Next = nil; w.Next != nil {
		w.Next.Name = w.Name + "-next"
		c.logf("%d pods will follow %s", w.Next.Min, w.Name)
	}
	c.logf("submit %d pods of %+v", pods, shown)
	for range pods {
		c.Create(w, "")
	}
}

func (c *randomCluster) randomWorkload(priorities ...int32) *simcluster.Workload {
	return &simcluster.Workload{
		GPUs: pick[int64](c, 1, 2, 4), Priority: pick(c, priorities...), Min: c.rng.IntN(5),
		Grace: pick(c, 0, time.Second, maxGrace), Controlled: !c.oneIn(4), Inseparable: c.oneIn(3),
	}
}

func (c *randomCluster) submitAnything() {
	w := c.randomWorkload(0, 1, 2)
	pods := max(w.Min, 1) + pick(c, 0, 0, 1, 2)
	switch c.rng.IntN(8) {
	case 4:
		w.Min, w.InOneZone, w.Inseparable = max(w.Min, 1), true, false
	case 0:
		w.Runtime = c.upTo(10*time.Minute) + time.Second
		w.Declared = pick(c, 0, w.Runtime, w.Runtime/2)
	case 1:
		w.Min, w.TotalGPUs, pods = 1, 3*w.GPUs, 1
	case 2:
		w.Min, w.Parent, w.MinGroups = max(w.Min, 1), fmt.Sprint("composite", w.Priority), 1
	case 3:
		w.Min, pods = 1+c.rng.IntN(2), 2
		w.Next, w.Delay = &simcluster.Workload{GPUs: w.GPUs, Priority: w.Priority, Min: 1 + c.rng.IntN(3), Grace: w.Grace}, c.upTo(pick(c, time.Second, 5*time.Minute))
	}
	c.submit(w, pods)
}

// disturb does one thing that users, other schedulers or faults do.
func (c *randomCluster) disturb() {
	node, pods := pick(c, c.Nodes()...), c.Pods()
	switch action := c.rng.IntN(12); {
	case action == 11:
		name := fmt.Sprint("n", len(c.Nodes()))
		c.logf("%s comes", name)
		c.AddNode(name, gpusPerNode)
		c.Node(name).Rack = c.rng.IntN(2)
		c.SetStarting(name, true)
		c.At(c.Now().Add(c.upTo(pick(c, time.Second, 10*time.Minute))), func() { c.SetStarting(name, false) })
	case action < 3 || len(pods) == 0:
		c.submitAnything()
	case action < 5:
		p := pick(c, pods...)
		c.logf("delete %s", p.Name)
		c.Delete(p)
	case action == 5:
		c.logf("cordon %s: %t", node.Name, !node.Cordoned)
		c.Cordon(node.Name, !node.Cordoned)
	case action < 8:
		isBeingFreed := func(h holds.Hold) bool { return h.Purpose == contention.Preemption }
		if i := slices.IndexFunc(c.Nodes(), func(n *simcluster.Node) bool { return slices.ContainsFunc(c.Holds.Of(n.Name), isBeingFreed) }); i >= 0 {
			node = c.Nodes()[i]
		}
		w := &simcluster.Workload{Name: fmt.Sprint("foreign", len(c.workloads)), GPUs: pick[int64](c, 1, gpusPerNode), Foreign: true, Runtime: c.upTo(5*time.Minute) + time.Second}
		c.workloads = append(c.workloads, w)
		c.logf("another scheduler binds %s to %s", w.Name, node.Name)
		c.Create(w, node.Name)
	default:
		p := pick(c, pods...)
		fault, name := pick(c, simcluster.Faults...), pick(c, p.Name, p.Workload.Name, "nothing")
		c.logf("%s for %s", fault, name)
		c.Inject(fault, name)
	}
}

// disturbForAWhile disturbs the cluster, also in the middle of cycles, and then ends all faults.
func (c *randomCluster) disturbForAWhile() {
	c.EvictionTime, c.PlanCost = pick(c, 0, 0, 2*time.Second), pick(c, 0, 0, 300*time.Millisecond)
	budget := 10
	c.DuringCycle = func() {
		if budget > 0 && c.oneIn(20) {
			budget--
			c.disturb()
		}
	}
	for range 30 {
		c.disturb()
		c.Run(c.upTo(pick(c, 5*time.Millisecond, 5*time.Millisecond, 5*time.Second, 5*time.Second, 3*time.Minute)))
	}
	if c.oneIn(10) {
		c.Run(40 * time.Minute) // This outlasts every bound of a hold.
	}
	c.logf("the faults end")
	c.DuringCycle = nil
	for _, fault := range simcluster.Faults {
		c.Inject(fault)
	}
}

func (c *randomCluster) observe(event lifecycle.Event, effects []lifecycle.Effect) {
	c.trace.printStep(event, effects)
	for key, held := range c.heldSince {
		if age := c.Now().Sub(held.since); age > c.bound(key.purpose, held.gang) {
			c.t.Fatalf("%+v has been held for %v", key, age)
		}
		if c.renews(event, held.gang, key.purpose) {
			c.heldSince[key] = heldFor{held.gang, slices.MaxFunc([]time.Time{held.since, c.Now()}, time.Time.Compare)}
		}
	}
	switch e := event.(type) {
	case lifecycle.ReservationFound:
		c.lacking[e.Gang] = e.Lacking
	case lifecycle.NodesSurveyed:
		c.arrived[e.Gang] = len(e.Arrived)
	}
	for _, effect := range effects {
		switch e := effect.(type) {
		case lifecycle.ChangeHolds:
			c.noteHolds(e)
		case lifecycle.AskForNodes:
			c.placeholders[e.Gang] = e.Ask.Size()
		case lifecycle.KeepNodes:
			c.kept[e.Gang] = len(e.Nodes)
		case lifecycle.StageChanged:
			if id := e.Attempt.Gang(); e.Attempt.Err == nil && c.placeholders[id] > 0 {
				c.t.Fatalf("%s is being bound while it has placeholders", id)
			}
		case lifecycle.Preempt:
			c.preemptions[e.Gang]++
		case lifecycle.Announce:
			if e.Reason == lifecycle.ReasonReservationReleased {
				c.expired[e.Gang]++
			}
		}
	}
}

// noteHolds lets a hold keep its age if only its terms change.
func (c *randomCluster) noteHolds(change lifecycle.ChangeHolds) {
	released := map[holdKey]heldFor{}
	for _, set := range change.Release {
		for _, pod := range set.Pods {
			key := holdKey{set.Terms.Purpose, pod.UID, pod.Spec.NodeName}
			released[key] = c.heldSince[key]
			delete(c.heldSince, key)
		}
	}
	for _, set := range change.Hold {
		for _, pod := range set.Pods {
			key := holdKey{set.Terms.Purpose, pod.UID, pod.Spec.NodeName}
			c.heldSince[key] = cmp.Or(released[key], heldFor{set.Terms.Gang, c.Now()})
			if until := set.Terms.Until; until.After(c.heldSince[key].since) { // Its patience counts from the end that it waits for.
				c.heldSince[key] = heldFor{set.Terms.Gang, until}
			}
		}
	}
}

// renews reports whether an event gives a hold a new bound.
func (c *randomCluster) renews(event lifecycle.Event, id gang.ID, purpose contention.Purpose) bool {
	switch e := event.(type) {
	case lifecycle.VictimsFound:
		return purpose == contention.Preemption && e.Gang == id && e.Room != nil && !e.Continues
	case lifecycle.PreemptionEnded:
		return purpose == contention.Preemption && e.Gang == id && e.Evicted
	case lifecycle.NodesSurveyed:
		// A node that one gang takes may have come for another.
		return purpose == contention.Provisioning && len(e.Arrived) > c.arrived[e.Gang]
	case lifecycle.ReservationFound:
		last, renewed := c.lacking[e.Gang]
		return purpose == contention.Reservation && e.Gang == id && renewed && e.Lacking < last
	}
	return false
}

// bound is as docs/holds.md states it.
func (c *randomCluster) bound(purpose contention.Purpose, id gang.ID) time.Duration {
	const longestBackoff = 16 * time.Second
	return map[contention.Purpose]time.Duration{
		contention.Start:       c.args.BindTimeout + longestBackoff + c.args.PermitTimeout,
		contention.Executors:   c.args.DriverTimeout,
		contention.Replacement: c.args.Repair.After,
		contention.Preemption:  maxGrace + preemption.TerminationSlack + 30*time.Minute,
		contention.Reservation: c.args.Reservation.Patience << c.expired[id],
		// A gang that is backing off cannot be planned at its timeout, and is given one more.
		contention.Provisioning: 2 * c.args.Autoscaling.Timeout,
	}[purpose]
}

// behind returns the workloads that could start if pods of a lower priority were evicted. It counts GPUs, and asks no search.
func (c *randomCluster) behind() (names []string) {
	for _, p := range c.Pods() {
		w := p.Workload
		if !p.IsPending() || w.InOneZone { // Counting GPUs does not tell whether it fits.
			continue
		}
		need, requester := 1, contention.Requester{Gang: sources.PodID(p.Pod), Rank: gang.Rank{Priority: w.Priority, Created: p.CreationTimestamp.Time, Seen: c.Now()}}
		if w.Min > 0 {
			tally := c.Gang(w.Gang()).Tally()
			if tally.Goal == nil || tally.HasMinimum {
				continue
			}
			need, requester = c.need(w), contention.Requester{Gang: w.Gang(), Rank: tally.Rank(c.Now())}
		}
		if c.roomFor(w, requester) >= need && !slices.Contains(names, w.Name) {
			names = append(names, w.Name)
		}
	}
	return names
}

// need returns room for how many of a workload's pods gives its gang the minimum. One group is enough for a composite gang.
func (c *randomCluster) need(w *simcluster.Workload) int {
	if w.TotalGPUs > 0 {
		return int(w.TotalGPUs / w.GPUs)
	}
	need, pending := w.Min, 0
	for _, p := range c.Pods() {
		switch {
		case p.Workload != w || p.DeletionTimestamp != nil:
		case p.IsPending():
			pending++
		default:
			need--
		}
	}
	if pending < need {
		return math.MaxInt
	}
	if w.Next != nil {
		need += w.Next.Min
	}
	return need
}

func (c *randomCluster) roomFor(w *simcluster.Workload, requester contention.Requester) (pods int) {
	for _, node := range c.Nodes() {
		free := node.Free
		for _, p := range node.Pods {
			if p.Workload.Priority < w.Priority && !p.Workload.Foreign {
				free += p.Workload.GPUs
			}
		}
		for _, h := range c.Holds.On(node.Name, requester) {
			free -= simcluster.GPUsOf(h.Pod.Pod)
		}
		if !node.Cordoned {
			pods += int(max(free, 0) / w.GPUs)
		}
	}
	return pods
}

// checkNobodyStaysBehind passes over a gang that is only on its way, as after a reservation's end.
func (c *randomCluster) checkNobodyStaysBehind() {
	stayed := c.behind()
	for range 10 {
		c.Run(maxGrace / 4)
		now := c.behind()
		stayed = slices.DeleteFunc(stayed, func(name string) bool { return !slices.Contains(now, name) })
	}
	if len(stayed) > 0 {
		c.t.Fatalf("%v stay behind work that they may evict", stayed)
	}
}

func TestHoldsEndInTimeAndNobodyStaysBehindLowerPriorities(t *testing.T) {
	forEachSeed(t, func(c *randomCluster) {
		c.disturbForAWhile()
		c.Run(25 * time.Minute)
		c.checkNobodyStaysBehind()

		for _, w := range c.workloads {
			w.Controlled = false
		}
		for _, p := range c.Pods() {
			c.Delete(p)
		}
		c.Run(maxGrace + time.Second)
		if m := c.Machine(); !c.Holds.Empty() || m.Reservations() > 0 || m.Gangs() > 0 {
			c.t.Errorf("with no pods left, the machine has the holds %v, %d reservations and %d gangs", c.Holds.Count(), m.Reservations(), m.Gangs())
		}
		for _, w := range c.workloads {
			if id := w.Gang(); c.placeholders[id]+c.kept[id] > 0 {
				c.t.Errorf("%s is gone, but has %d placeholders and keeps %d nodes", id, c.placeholders[id], c.kept[id])
			}
		}
	})
}

// Lesser work keeps arriving, and the victims' controllers replace them, but nothing fails.
func TestWithoutFaultsAPreemptorStartsAfterOneEviction(t *testing.T) {
	forEachSeed(t, func(c *randomCluster) {
		urgent := c.randomWorkload(1)
		urgent.Min, urgent.Controlled = max(urgent.Min, 1), false
		arrival := c.rng.IntN(12)
		for i := range 12 {
			if i == arrival {
				c.submit(urgent, urgent.Min)
			}
			lesser := c.randomWorkload(0)
			c.submit(lesser, max(lesser.Min, 1)+c.rng.IntN(2))
			c.Run(c.upTo(pick(c, 3*time.Millisecond, 20*time.Millisecond, time.Second)))
		}
		c.Run(maxGrace + 5*time.Second)
		fits := int64(urgent.Min) <= gpusPerNode/urgent.GPUs*int64(len(c.Nodes()))
		if started, evictions := c.Gang(urgent.Gang()).Tally().HasMinimum, c.preemptions[urgent.Gang()]; started != fits || evictions > 1 || evictions > 0 && !fits {
			c.t.Errorf("it fits the empty cluster: %t; it has started: %t, after %d evictions", fits, started, evictions)
		}
	})
}

func TestTheSameEventsGiveTheSameEffects(t *testing.T) {
	for seed := range *seeds / 10 {
		first, second := newRandomCluster(t, seed), newRandomCluster(t, seed)
		first.disturbForAWhile()
		second.disturbForAWhile()
		if first.trace.out.String() != second.trace.out.String() {
			t.Fatalf("seed %d gives two traces", seed)
		}
	}
}
