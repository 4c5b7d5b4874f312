package coordinator

import (
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// longestSilence is when a gang is planned again although no event has called
// for it. The queue has the same net under its own pods.
const longestSilence = 5 * time.Minute

// Topic is a plugin of a profile that has refused a gang. Every gang that waits
// for room also listens to the one of its profile that has no Plugin.
type Topic struct{ Profile, Plugin string }

// News is an event as one plugin sees it.
type News struct {
	Topic
	// Helps reports whether it may help any of some pods.
	Helps func(pods []*v1.Pod) bool
}

// audience indexes the waiting gangs by topic, so that an event that can help none of them costs nothing.
type audience struct {
	byTopic map[Topic]sets.Set[*progress]
	// missed is the news since the scheduling cycle in progress, if any, took its snapshot.
	missed  []News
	inCycle bool
}

func (v *verdict) topics() []Topic {
	profile := v.Shapes[0].Spec.SchedulerName
	topics := []Topic{{Profile: profile}}
	for plugin := range v.Refusers {
		topics = append(topics, Topic{profile, plugin})
	}
	return topics
}

func (a *audience) join(g *progress) {
	if a.byTopic == nil {
		a.byTopic = map[Topic]sets.Set[*progress]{}
	}
	for _, topic := range g.verdict.topics() {
		if a.byTopic[topic] == nil {
			a.byTopic[topic] = sets.New[*progress]()
		}
		a.byTopic[topic].Insert(g)
	}
	for _, news := range a.missed {
		g.retry = g.retry || a.byTopic[news.Topic].Has(g) && news.Helps(g.verdict.Shapes)
	}
}

func (a *audience) leave(g *progress) {
	for _, topic := range g.verdict.topics() {
		a.byTopic[topic].Delete(g)
	}
}

// InCycle is called before a scheduling cycle takes its snapshot, and with false when it has ended.
func (c *Coordinator) InCycle(inCycle bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.audience.missed, c.audience.inCycle = nil, inCycle
}

// Hear returns the scouts that an event calls for now. Others that it may help are activated later.
func (c *Coordinator) Hear(event []News) (scouts []*v1.Pod) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.audience.inCycle {
		c.audience.missed = append(c.audience.missed, event...)
	}
	for _, news := range event {
		for g := range c.audience.byTopic[news.Topic] {
			if !news.Helps(g.verdict.Shapes) {
				continue
			}
			c.audience.leave(g)
			g.retry = true
			if scout := c.roster.Gang(g.id).PendingPod(g.turn); scout != nil && !g.called && !c.tooEarly(g, g.verdict.notBefore) {
				g.called, scouts = true, append(scouts, scout)
			}
		}
	}
	return scouts
}
