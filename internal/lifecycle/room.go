package lifecycle

import (
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"muster.dev/muster/internal/preemption"
	"muster.dev/muster/pkg/apis/config"
	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/gang"
)

// A gang that finds no room looks for victims, then for a move, then for new nodes, and failing that for a reservation.
// Each search is an effect that its planning cycle answers; SearchEnded ends them.

// The notes say what is being done for a gang. They are stored in its members' conditions, and read again from there.
const (
	notePrefixHeld    = "its room is held"
	noteSuffixBackoff = "so it backs off before it evicts again"

	noteHeld         = notePrefixHeld + " until the evicted pods in it have terminated"
	noteHeldLate     = notePrefixHeld + ", but pods that were evicted for it are still terminating"
	noteHeldUnusable = notePrefixHeld + " for a little longer, since pods were evicted for it"
	noteTaken        = "other pods keep taking the room that is freed for it, " + noteSuffixBackoff
	noteUnused       = "it has failed to start in the room that was freed for it, " + noteSuffixBackoff
	noteReserved     = "room is reserved for it as running pods end"

	notePrefixAsking = "it asks the autoscaler for nodes"
	notePrefixGaveUp = "it has stopped asking for nodes"
	noteStartup      = "it holds new nodes until they have lost their start-up taints"
)

// SaysReserved reports whether the message of a pending member tells of its gang's own reservation.
func SaysReserved(message string) bool {
	return strings.Contains(strings.ToLower(message), noteReserved)
}

// roomState is what is being done for a gang that has found no room. It has a preemption or a reservation, never both.
type roomState struct {
	// request is set while a search is under way.
	request     *roomRequest
	preemption  *preemptionState
	reservation *preemption.Reservation
	eviction    *evictionState
	// provisioning and startup are about new nodes, which a gang does not wait for while it preempts.
	provisioning *provisioningState
	startup      startupState
	// provisioningPauses counts how often it has given up asking for nodes.
	provisioningPauses int

	// needsRecheck is set when something has happened that may have spoilt the preemption.
	needsRecheck bool
	// unevictable are the pods whose eviction the API server has refused, until unevictableUntil. The set is replaced, never changed.
	unevictable      sets.Set[types.UID]
	unevictableUntil time.Time
	// timesTaken counts how often other pods took the room that evictions had freed, and timesUnused how often the gang failed to start in it.
	timesTaken, timesUnused int
	// No pod is evicted before backoffUntil, for the reason in backoffNote.
	backoffUntil time.Time
	backoffNote  string
	// delayUntil is the end of preemption.delay, and sparedNote says whom the gang would evict but for that or another protection.
	delayUntil time.Time
	sparedNote string
	// awaitsBudgets is set while it is among the machine's awaitingBudgets.
	awaitsBudgets bool
	// reportedNeed is the number of pods for which the Report mode has said whom it would evict.
	reportedNeed int

	// couldReserve and neverPreempts are as of the last search. The first is set if only its place in line may keep the gang from reserving.
	couldReserve, neverPreempts bool
	// foundNoReservation is set if the last search looked for one in vain.
	foundNoReservation bool
	// searchAt, unless zero, is when a search may find more, and reserveAt when the gang may begin to reserve.
	searchAt, reserveAt time.Time
	// member is the pod on which Events are recorded if the gang has no object.
	member *v1.Pod
	// suspended is set between two HoldsSuspended events.
	suspended bool
}

type roomRequest struct {
	contention.Requester
	tally gang.Tally
	pods  []*v1.Pod
	plain bool
}

func (r *roomRequest) neverPreempts() bool {
	return r.tally.Declaration.Priority.NeverPreempts || slices.ContainsFunc(r.pods, func(pod *v1.Pod) bool {
		return ptr.Deref(pod.Spec.PreemptionPolicy, "") == v1.PreemptNever
	})
}

// searchRequest says whom the gang may evict. One that never preempts may still have back the room that it has lent to backfill.
func (m *Machine) searchRequest(g *gangState) preemption.Request {
	r := g.room.request
	evicts := m.args.Preemption.Mode != config.Disabled && !m.now.Before(g.room.backoffUntil)
	return preemption.Request{
		Requester: r.Requester, Args: m.args, Now: m.now, Member: r.pods[0].UID, Size: len(r.pods), Plain: r.plain,
		NotBefore: g.room.delayUntil, LingerFrom: m.reservations.LingerFrom(g.id),
		EvictsLower:   evicts && !r.neverPreempts(),
		EvictsOverdue: evicts && m.args.Reservation.Mode == config.Enabled && m.mayReserve(g),
	}
}

func (m *Machine) seekRoom(g *gangState, request roomRequest) {
	r := &g.room
	r.request, r.member, r.searchAt, r.suspended = &request, request.pods[0], time.Time{}, false
	r.foundNoReservation = false
	if !m.now.Before(r.unevictableUntil) {
		r.unevictable = nil
	}
	m.beginProtections(g)
	search := FindVictims{Request: m.searchRequest(g), Progress: preemption.Progress{Recheck: r.needsRecheck, Unevictable: r.unevictable}}
	r.needsRecheck = false
	if p := r.preemption; p != nil {
		search.Progress.Room = p.room
		search.Progress.Recheck = search.Progress.Recheck || p.prospect != sufficient
	}
	alreadyReported := r.reportedNeed == request.tally.Need
	if r.preemption != nil || search.Request.Evicts() && !alreadyReported {
		m.emit(search)
		return
	}
	m.seekMove(g)
}

// withSearch applies the answer to a search, unless the gang has stopped needing room since it was asked for.
func (m *Machine) withSearch(id gang.ID, err error, apply func(*gangState)) {
	m.with(id, func(g *gangState) {
		if err != nil || g.room.request == nil {
			g.room.needsRecheck = true
			m.endSearch(g, err)
			return
		}
		apply(g)
	})
}

// endSearch ends the search for room, and with it the gang's plan.
func (m *Machine) endSearch(g *gangState, err error) {
	outcome := m.searchOutcome(g)
	outcome.Err = err
	if g.room.request != nil {
		m.scheduleSearch(g)
		g.room.request = nil
	}
	if plan := g.planning.current; plan != nil && plan.failure != nil {
		m.recordFailedPlan(g, outcome)
	}
	m.emit(outcome)
	m.sync(g)
}

func (m *Machine) searchOutcome(g *gangState) SearchEnded {
	switch p := g.room.preemption; {
	case p == nil:
	case p.prospect == sufficient:
		return SearchEnded{Node: p.room.Plan[0].Spec.NodeName, Note: noteHeld}
	case p.prospect == insufficient:
		return SearchEnded{Note: noteHeld}
	case p.prospect == late:
		return SearchEnded{Note: noteHeldLate}
	case p.prospect == unusable:
		return SearchEnded{Note: noteHeldUnusable}
	}
	var notes []string
	if m.now.Before(g.room.backoffUntil) {
		notes = append(notes, g.room.backoffNote)
	}
	if g.room.sparedNote != "" {
		notes = append(notes, g.room.sparedNote)
	}
	reason, note := g.provisioningOutcome()
	if note != "" {
		notes = append(notes, note)
	}
	if g.room.reservation != nil {
		notes = append(notes, noteReserved)
	}
	return SearchEnded{Reason: reason, Note: strings.Join(notes, "; ")}
}

// scheduleSearch notes when time alone may next change what a search finds.
func (m *Machine) scheduleSearch(g *gangState) {
	r := &g.room
	times := []time.Time{r.unevictableUntil, r.backoffUntil}
	if p := r.preemption; p != nil {
		times = append(times, m.now.Add(p.checkInterval))
	}
	for _, t := range times {
		if t.After(m.now) {
			r.searchAt = earliest(r.searchAt, t)
		}
	}
	r.reserveAt, r.couldReserve, r.neverPreempts = time.Time{}, m.mayEverReserve(r.request), r.request.neverPreempts()
	if due := m.reservations.Due(g.id, g.rank); r.couldReserve && due.After(m.now) {
		r.reserveAt = due
	}
}

// syncRoom ends what has run out of time, and has the gang planned again when a search may find more.
func (m *Machine) syncRoom(g *gangState) {
	r := &g.room
	m.syncPreemption(g)
	if !r.searchAt.IsZero() && !m.waitUntil(g, r.searchAt) {
		r.searchAt = time.Time{}
		m.recheckRoom(g)
	}
	m.syncReservation(g)
	m.syncProvisioning(g)
	m.syncStartup(g)
}

// recheckRoom has a gang planned again, and its preemption checked.
func (m *Machine) recheckRoom(g *gangState) {
	g.room.needsRecheck = true
	m.replan(g)
}

func (e HeldNodeChanged) apply(m *Machine) {
	m.with(e.Gang, func(g *gangState) {
		// Once its pods are on their way, they are filtered again before they are bound.
		if p := g.room.preemption; p != nil && !p.starting {
			m.recheckRoom(g)
		}
	})
}

// giveUpRoom is for a gang that has started, is gone, or could not use any room.
func (m *Machine) giveUpRoom(g *gangState) {
	m.endReservation(g)
	m.endProvisioning(g)
	m.awaitBudgets(g, false)
	g.room = roomState{}
}
