// Package muster adapts Muster to kube-scheduler's framework. A process has one
// Engine, and one Plugin for each profile.
package muster

import (
	"context"
	"time"

	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"muster.dev/muster/pkg/coordinator"
	"muster.dev/muster/pkg/whatif"
)

// Name is the plugin's name in a scheduler configuration.
const Name = "Muster"

// Plugin is Muster in one profile.
type Plugin struct {
	*Engine
	framework framework.Framework
}

var (
	_ fwk.PreEnqueuePlugin  = (*Plugin)(nil)
	_ fwk.QueueSortPlugin   = (*Plugin)(nil)
	_ fwk.EnqueueExtensions = (*Plugin)(nil)
	_ fwk.SignPlugin        = (*Plugin)(nil)
	_ fwk.PreFilterPlugin   = (*Plugin)(nil)
	_ fwk.FilterPlugin      = (*Plugin)(nil)
	_ fwk.PostFilterPlugin  = (*Plugin)(nil)
	_ fwk.PreScorePlugin    = (*Plugin)(nil)
	_ fwk.ScorePlugin       = (*Plugin)(nil)
	_ fwk.PermitPlugin      = (*Plugin)(nil)
	_ fwk.BindPlugin        = (*Plugin)(nil)
	_ fwk.PostBindPlugin    = (*Plugin)(nil)
)

// Name implements fwk.Plugin.
func (*Plugin) Name() string { return Name }

func (p *Plugin) profile() *whatif.Profile { return p.planner[p.framework.ProfileName()] }

const cycleKey fwk.StateKey = Name

// cycle carries a pod's task from PreFilter to the later extension points.
type cycle struct {
	coordinator.Cycle
	// backfillDeadline, unless zero, is when the pod must have left the reservation that it goes into.
	backfillDeadline time.Time
	// binding lets Bind run the other bind plugins without running itself.
	binding bool
	// cancelled ends, with a cause, when a member that has passed Permit must give its node back.
	cancelled context.Context
	// required and preferred are where a surplus member must and should go.
	required, preferred []domains
	// closed are where a pod that is scheduled by itself must not go, because of what is held there.
	closed whatif.ClosedDomains
}

func (c *cycle) Clone() fwk.StateData { return c }

// cycleOf returns the pod's cycle. Without one, the pod is a plain one.
func cycleOf(state fwk.CycleState) *cycle {
	if data, err := state.Read(cycleKey); err == nil {
		return data.(*cycle)
	}
	return &cycle{}
}
