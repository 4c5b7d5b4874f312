package clusterview

import (
	"context"
	"errors"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"muster.dev/muster/internal/gangindex"
	"muster.dev/muster/internal/lifecycle"
	"muster.dev/muster/internal/order"
	"muster.dev/muster/pkg/apis/config"
	"muster.dev/muster/pkg/contention"
	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/whatif"
)

// A preview asks a machine that is thrown away afterwards, and carries out none of its effects.

// Room is where a gang could go once other pods have left. Without a Plan there is none.
type Room struct {
	Plan []*framework.PodInfo
	// Leaving are the pods that a preemption waits for, and Victims those that it has yet to evict.
	Leaving, Victims []*v1.Pod
	// Forecast is set for a reservation, and Running are the pods that must end by themselves for it.
	contention.Forecast
	Running []*v1.Pod
}

// Preview is the room that a gang would hold.
type Preview struct {
	Room
	Holds []contention.HoldSet
}

// Gangs is the cluster of a machine that only previews.
type Gangs map[gang.ID]*gangindex.Gang

// Gang implements lifecycle.Cluster.
func (g Gangs) Gang(id gang.ID) *gangindex.Gang { return g[id] }

// MayEvict implements lifecycle.Cluster.
func (Gangs) MayEvict([]*v1.Pod) error { return errors.New("a preview evicts nothing") }

// WouldPreempt previews what a machine does about an event that tells of a request's lack of room. It does not reserve.
func (c Config) WouldPreempt(ctx context.Context, m *lifecycle.Machine, event lifecycle.Event, request whatif.Request) (Preview, error) {
	return c.preview(ctx, m, time.Now(), event, request, contention.Preemption)
}

// WouldProvision previews the room on new nodes that a machine holds for a gang whose plan has failed.
func (c Config) WouldProvision(ctx context.Context, m *lifecycle.Machine, failed lifecycle.PlanFailed, request whatif.Request) (Preview, error) {
	return c.preview(ctx, m, time.Now(), failed, request, contention.Provisioning)
}

// WouldReserve previews a gang's reservation as if that were due, whatever the settings say.
func (c Config) WouldReserve(ctx context.Context, args config.MusterArgs, requester contention.Requester, request whatif.Request) (Preview, error) {
	r := &args.Reservation
	r.Mode, r.After, r.Limit, r.IncludeKueue = config.Enabled, 0, 1, r.IncludeKueue || requester.Queued
	now := time.Now()
	if created := requester.Rank.Created; created.After(now) {
		now = created // The API server's clock is ahead.
	}
	event := lifecycle.PodUnschedulable{Requester: requester, Tally: request.Tally, Pods: request.Pending}
	m := lifecycle.New(&args, Gangs{})
	m.UseOrder(order.Order{Queue: args.Queue}) // Or the reservation would be ranked by age alone.
	return c.preview(ctx, m, now, event, request, contention.Reservation)
}

// preview answers the search for one purpose, and says of any other that it has found nothing.
func (c Config) preview(ctx context.Context, m *lifecycle.Machine, now time.Time, event lifecycle.Event, request whatif.Request, purpose contention.Purpose) (Preview, error) {
	var p Preview
	for {
		effects := m.Step(now, event)
		for _, effect := range effects {
			if change, ok := effect.(lifecycle.ChangeHolds); ok && len(change.Hold) > 0 {
				p = previewOf(change.Hold, event)
			}
		}
		switch reply := lifecycle.ReplyIn(effects).(type) {
		case lifecycle.Search:
			if event = reply.Fail(nil); reply.Purpose() == purpose {
				event = c.Answer(ctx, reply, request)
			}
		case lifecycle.SearchEnded:
			return p, reply.Err
		default:
			return p, nil
		}
	}
}

func previewOf(held []contention.HoldSet, answer lifecycle.Event) Preview {
	p := Preview{Holds: held}
	for _, pod := range held[0].Pods {
		info, _ := framework.NewPodInfo(pod) // Its terms were parsed when it was planned.
		p.Plan = append(p.Plan, info)
	}
	switch found := answer.(type) {
	case lifecycle.VictimsFound:
		p.Leaving = found.Room.Awaited
		for _, victim := range found.Victims {
			p.Victims = append(p.Victims, victim.Pod)
		}
	case lifecycle.ReservationFound:
		p.Forecast, p.Running = found.Forecast, found.Running
	}
	return p
}
