package degraded

import (
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"muster.dev/muster/internal/accelerator"
	"muster.dev/muster/pkg/gang"
)

// ConditionType is the condition that one bound member of a degraded gang has. The member that was lost is
// soon gone, so this keeps the Record where the next leader and kubectl muster find it.
const ConditionType v1.PodConditionType = "muster.dev/Degraded"

// Record says why a gang is degraded. Its zero value is for one that is not.
type Record struct {
	Cause Cause
	// Text is a clause for the user.
	Text string
	// Since is zero if that is not known.
	Since time.Time
}

// IsZero reports whether the gang is not degraded.
func (r Record) IsZero() bool { return r.Cause == "" }

// Equal reports whether two records say the same.
func (r Record) Equal(other Record) bool {
	return r.Cause == other.Cause && r.Text == other.Text && r.Since.Equal(other.Since)
}

// Condition returns the record as it is stored.
func (r Record) Condition() v1.PodCondition {
	return v1.PodCondition{Type: ConditionType, Status: v1.ConditionTrue, Reason: string(r.Cause), Message: r.Text, LastTransitionTime: metav1.NewTime(r.Since)}
}

// RecordOn returns the record that is stored on a pod, or zero.
func RecordOn(pod *v1.Pod) Record {
	c := trueCondition(pod, ConditionType)
	if c == nil || !slices.Contains(Causes, Cause(c.Reason)) {
		return Record{}
	}
	return Record{Cause: Cause(c.Reason), Text: c.Message, Since: c.LastTransitionTime.UTC()}
}

// Message tells the user all about a degraded gang with so many members bound.
func (r Record) Message(id gang.ID, bound int, idle accelerator.Amounts) string {
	since := ""
	if !r.Since.IsZero() {
		since = " since " + r.Since.UTC().Format(time.RFC3339)
	}
	return fmt.Sprintf("Gang %s is degraded%s: %s. It is below its minimum, and holds %s idle in %s.", id, since, r.Text, idle, gang.Quantify(bound, "bound pod"))
}
