package estimate

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"

	"muster.dev/muster/pkg/gang"
)

// EventReason is that of the Event in which the scheduler publishes an Outlook.
const EventReason = "InLine"

// Outlook is what a waiting gang can expect.
type Outlook struct {
	// Place is 1 for a gang that no rival is served before.
	Place int
	// Start is zero if it cannot be estimated. Unknown is then a clause that says why.
	Start   time.Time
	Unknown string
}

const (
	tooFarBack = "it is too far back in the line"
	neverFits  = "it would not fit even if all running work ended"
	ownPodsEnd = "its bound pods would end before there is room for the rest"
	notCounted = "it waits for something other than the end of running work"
)

// IsUnexplained reports whether the gang seems to fit, although the scheduler has refused it. That is also so just after room has been freed.
func (o Outlook) IsUnexplained() bool { return o.Unknown == notCounted }

// Refused returns the outlook of a gang for which a real plan has failed, although it was estimated to start at once.
func (o Outlook) Refused() Outlook { return Outlook{Place: o.Place, Unknown: notCounted} }

// The message of the Event is read again by kubectl muster, which may be of another release.
const (
	placeFormat   = " is number %d in line. "
	startPrefix   = "It is expected to start at "
	unknownPrefix = "Its start cannot be estimated, since "
)

var placePattern = regexp.MustCompile(`^ is number (\d+) in line\. (.*?)\.?$`)

func subject(id gang.ID) string {
	if id.Kind == "Pod" {
		return "Pod " + id.Name
	}
	return "Gang " + id.String()
}

// Message returns that of a gang's Event.
func (o Outlook) Message(id gang.ID) string {
	start := unknownPrefix + o.Unknown
	if !o.Start.IsZero() {
		start = startPrefix + o.Start.UTC().Format(time.RFC3339)
	}
	return subject(id) + fmt.Sprintf(placeFormat, o.Place) + start + "."
}

// Parse reads a Message, and returns false if that is not about the gang.
func Parse(id gang.ID, message string) (o Outlook, ok bool) {
	rest, ok := strings.CutPrefix(message, subject(id))
	match := placePattern.FindStringSubmatch(rest)
	if !ok || match == nil {
		return Outlook{}, false
	}
	o.Place, _ = strconv.Atoi(match[1]) // It has only digits.
	if start, known := strings.CutPrefix(match[2], startPrefix); known {
		var err error
		o.Start, err = time.Parse(time.RFC3339, start)
		return o, err == nil
	}
	o.Unknown, ok = strings.CutPrefix(match[2], unknownPrefix)
	return o, ok
}

// explain says why the gangs that are left in the line have no start.
func (s *simulation) explain(line Line) {
	slices.SortStableFunc(s.endless, func(a, b *task) int {
		return cmp.Or(cmp.Compare(a.work.Namespace, b.work.Namespace), cmp.Compare(a.work.Name, b.work.Name))
	})
	byShape := map[*shape][]*gang.ID{}
	// A gang may wait only because the room is reserved for one before it, which in turn waits for endless work.
	var ahead []*gang.ID
	for _, e := range line.entries {
		switch {
		case !e.outlook.Start.IsZero() || e.outlook.Unknown != "":
		case s.steps > maxSteps:
			e.outlook.Unknown = tooFarBack
		default:
			if _, known := byShape[e.main.shape]; !known {
				byShape[e.main.shape] = s.endlessInTheWayOf(e.main.shape)
			}
			if own := byShape[e.main.shape]; len(own) > 0 {
				ahead = own
			}
			e.outlook.Unknown = declaresNoEnd(ahead, e.ID.Namespace)
		}
	}
}

// endlessInTheWayOf returns, once all else has ended, the work that has some of what a shape lacks on its nodes.
func (s *simulation) endlessInTheWayOf(sh *shape) (work []*gang.ID) {
	for _, t := range s.endless {
		if slices.ContainsFunc(t.plan, func(p placed) bool { return sh.usable.has(p.node) && s.limits(p, sh) }) {
			work = append(work, &t.work)
		}
	}
	return slices.CompactFunc(work, func(a, b *gang.ID) bool { return *a == *b })
}

// limits reports whether a pod has any of the resource that runs out first for a shape on its node.
func (s *simulation) limits(p placed, sh *shape) bool {
	free := s.free.on(p.node)
	slots := sh.slotsIn(free)
	for q, amount := range sh.takes {
		if amount > 0 && p.takes[q] > 0 && max(free[q], 0)/amount == int64(slots) {
			return true
		}
	}
	return false
}

// declaresNoEnd takes work that is sorted by namespace, and names only that of the reader's own.
func declaresNoEnd(work []*gang.ID, namespace string) string {
	first := sort.Search(len(work), func(i int) bool { return work[i].Namespace >= namespace })
	end := sort.Search(len(work), func(i int) bool { return work[i].Namespace > namespace })
	const clause = "work that it waits for declares no end"
	switch own := gang.AbridgeFunc(work[first:end], (*gang.ID).String); {
	case len(work) == 0:
		return clause
	case end-first == len(work):
		return clause + ": " + own
	case end > first:
		return clause + ": " + own + ", and work in other namespaces"
	}
	return clause + ", in other namespaces"
}
