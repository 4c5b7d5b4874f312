package gang

import (
	"fmt"
	"strings"
)

// Reason is the cause of a wait, as it stands in conditions and Events.
type Reason string

// The causes of a wait.
const (
	// NoRoom is the only reason for which an autoscaler adds nodes.
	NoRoom           Reason = "Unschedulable"
	MembersMissing   Reason = "MembersMissing"
	MemberBlocked    Reason = "MemberBlocked"
	InvalidValue     Reason = "InvalidValue"
	OwnerNotFound    Reason = "OwnerNotFound"
	OwnerSuspended   Reason = "OwnerSuspended"
	PodGroupNotFound Reason = "PodGroupNotFound"
	WorkloadNotFound Reason = "WorkloadNotFound"
	WorkloadMismatch Reason = "WorkloadMismatch"
	Unsupported      Reason = "Unsupported"
	Preempting       Reason = "Preempting"
	Preparing        Reason = "Preparing"
	BindingFailed    Reason = "BindingFailed"
	StartFailed      Reason = "StartFailed"
	// Provisioning is a lack of room for which placeholders ask the autoscaler, and ProvisioningDeferred one for which nothing does.
	Provisioning         Reason = "Provisioning"
	ProvisioningDeferred Reason = "ProvisioningDeferred"
)

// LacksRoom reports whether a gang would start if there were more room.
func (r Reason) LacksRoom() bool {
	return r == NoRoom || r == Preempting || r == Provisioning || r == ProvisioningDeferred
}

// AdviceNodeSelector follows the cause of a gang that finds no room in one domain.
const AdviceNodeSelector = ". An autoscaler cannot see this constraint, but it can see a node selector"

// Wait explains why a gang has not started. Its zero value means no wait.
type Wait struct {
	Reason Reason
	// Cause is a clause that stays the same while the cause does. It is written
	// to every pending member.
	Cause string
	// Figures are the details: sentences with numbers that change with the cluster. They are written once,
	// for the gang.
	Figures string
}

// Waitf returns a Wait without figures.
func Waitf(reason Reason, format string, args ...any) Wait {
	return Wait{Reason: reason, Cause: fmt.Sprintf(format, args...)}
}

// IsZero reports whether there is no wait.
func (w Wait) IsZero() bool { return w.Reason == "" }

// Error lets a Wait travel as the error that caused it.
func (w Wait) Error() string { return w.Cause }

// Noting adds a clause, unless it is empty.
func (w Wait) Noting(clause string) Wait {
	if clause == "" {
		return w
	}
	sentence := strings.ToUpper(clause[:1]) + clause[1:]
	if w.Cause += ". " + sentence; w.Figures != "" {
		w.Figures += " " + sentence + "."
	}
	return w
}

// Without removes advice that does not apply.
func (w Wait) Without(advice string) Wait {
	w.Cause, w.Figures = strings.Replace(w.Cause, advice, "", 1), strings.Replace(w.Figures, advice, "", 1)
	return w
}

// MemberMessage is the message for a pending member of the gang.
func (w Wait) MemberMessage(d Declaration) string {
	return message(d, w.Cause+".")
}

// GangMessage is the message for the object that stands for the gang.
func (w Wait) GangMessage(d Declaration) string {
	if w.Figures == "" {
		return w.MemberMessage(d)
	}
	return message(d, w.Figures)
}

func message(d Declaration, body string) string {
	return Clip(fmt.Sprintf("Gang %s waits: %s", d.Gang, body), MaxMessageLength)
}
