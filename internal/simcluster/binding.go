package simcluster

import (
	"errors"
	"time"

	"muster.dev/muster/internal/attempt"
	"muster.dev/muster/internal/lifecycle"
)

var errBindingRefused = errors.New("the binding is refused")

// attemptRun is what the goroutines of an attempt's members know.
type attemptRun struct {
	// pods has each member that has had its cycle.
	pods             []*Pod
	backfillDeadline time.Time
	stopped          bool
}

// reserve takes a member from Filter to Permit.
func (c *Cluster) reserve(p *Pod, m *attempt.Member) {
	a := m.Attempt
	c.attempts[a].pods[m.Index] = p
	node := c.byName[m.Pod.Spec.NodeName]
	if p.gone || node.Cordoned || node.Free < p.GPUs {
		c.fail(m, "it no longer fits")
		return
	}
	c.assume(p, node.Name)
	c.step(lifecycle.MemberReserved{Member: m})
	if a.Err != nil {
		c.fail(m, a.Err.Error())
	} else if a.AllReached(attempt.Reserved) {
		c.advance(a, attempt.Preparing)
	}
}

// advance filters the members' nodes again, as the last member does before each stage.
func (c *Cluster) advance(a *attempt.Attempt, stage attempt.Stage) {
	for _, p := range c.attempts[a].pods {
		if !p.stillFits() {
			c.step(lifecycle.PlanInvalidated{Attempt: a, Cause: errors.New("a node changed after it was planned")})
			break
		}
	}
	c.step(lifecycle.StageReached{Attempt: a, Stage: stage})
}

func (p *Pod) stillFits() bool {
	return p.gone || p.Node != nil && !p.Node.Cordoned && p.Node.Free >= 0
}

// eachInFlight calls a function soon for each member that still has its node assumed then.
func (c *Cluster) eachInFlight(a *attempt.Attempt, f func(*attempt.Member)) {
	for _, m := range a.Members {
		c.soon(func() { ifInFlight(m, f) })
	}
}

func ifInFlight(m *attempt.Member, f func(*attempt.Member)) {
	if m.State == attempt.Reserved || m.State == attempt.Prepared {
		f(m)
	}
}

func (c *Cluster) stageChanged(a *attempt.Attempt) {
	switch a.Stage {
	case attempt.Preparing:
		c.eachInFlight(a, c.preBind)
	case attempt.Binding:
		c.eachInFlight(a, c.tryBinding)
	case attempt.Aborted:
		c.eachInFlight(a, func(m *attempt.Member) { c.fail(m, a.Err.Error()) })
	}
}

func (c *Cluster) preBind(m *attempt.Member) {
	a := m.Attempt
	if c.suffers(c.attempts[a].pods[m.Index], PreBindHangs) {
		c.after(poll, func() { ifInFlight(m, c.preBind) })
		return
	}
	if c.step(lifecycle.MemberPrepared{Member: m}); a.Err == nil && a.AllReached(attempt.Prepared) {
		c.advance(a, attempt.Binding)
	}
}

func (c *Cluster) tryBinding(m *attempt.Member) {
	run := c.attempts[m.Attempt]
	switch p, retried := run.pods[m.Index], m.BindErr != nil; {
	case p.gone || retried && !p.stillFits():
		c.fail(m, "the pod or its node has changed")
	case retried && (run.stopped || c.now.Sub(m.Attempt.StageBegan) >= c.args.BindTimeout):
		c.step(lifecycle.BindingAbandoned{Member: m})
		c.fail(m, errBindingRefused.Error())
	case c.suffers(p, BindingRefused):
		c.step(lifecycle.BindingFailed{Member: m, Err: errBindingRefused})
		c.after(poll, func() { ifInFlight(m, c.tryBinding) })
	default:
		c.bind(p, run.backfillDeadline)
		c.step(lifecycle.MemberBound{Member: m})
	}
}

func (c *Cluster) stopRetries(a *attempt.Attempt) {
	c.attempts[a].stopped = true
	c.eachInFlight(a, func(m *attempt.Member) {
		if m.BindErr != nil {
			c.tryBinding(m)
		}
	})
}

func (c *Cluster) fail(m *attempt.Member, why string) {
	p := c.attempts[m.Attempt].pods[m.Index]
	c.forget(p)
	c.gate(p)
	c.step(lifecycle.MemberFailed{Member: m, Why: why, BeganPreBind: m.State == attempt.Prepared})
}
