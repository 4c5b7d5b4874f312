package status

import (
	"slices"
	"time"

	"muster.dev/muster/pkg/gang"
)

// askAgain is when a gang whose explanation is not ready is looked at again, at the latest.
const askAgain = time.Second

// Explainer knows why the pods that a gang lacks do not exist. It must not block, and calls Writer.Changed when it has more to say.
type Explainer interface {
	// Explain is told of each wait that is about to be written, and returns a clause to add if that is for missing
	// members. While it is not ready the wait is held back, so that each member is written to only once.
	Explain(gang.ID, gang.Wait) (clause string, ready bool)
	// Forget says that a gang does not wait.
	Forget(gang.ID)
}

// explain adds to a report why members are missing. It returns false if that is not known yet.
func (w *Writer) explain(id gang.ID, report *Report) (ready bool) {
	if w.Explainer == nil {
		return true
	}
	// The members of an incomplete group have a wait of their own, beside a gang that lacks room.
	wait := report.Wait
	if i := slices.IndexFunc(report.Pending, func(p Pending) bool { return p.Wait.Reason == gang.MembersMissing }); i >= 0 {
		wait = report.Pending[i].Wait
	}
	clause, ready := w.Explainer.Explain(id, wait)
	if clause == "" {
		return ready
	}
	add := func(wait *gang.Wait) {
		if wait.Reason == gang.MembersMissing {
			*wait = wait.Noting(clause)
		}
	}
	add(&report.Wait)
	report.Pending = slices.Clone(report.Pending)
	for i := range report.Pending {
		add(&report.Pending[i].Wait)
	}
	return ready
}
