package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"

	"muster.dev/muster/test/cluster"
)

// configuration shortens timeouts of minutes to seconds.
const configuration = `
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
leaderElection: {leaseDuration: 8s, renewDeadline: 6s, retryPeriod: 500ms}
profiles:
- plugins: {multiPoint: {enabled: [{name: Muster}]}}
  pluginConfig:
  - name: Muster
    args: {bindTimeout: 3s, repair: {after: 2s}, reservation: {after: 2s, patience: 6s, overstay: 1s}%s}
`

// sharedSettings are those of a cluster that teams share.
const sharedSettings = ", queue: {order: Smallest, maxDelay: 10s, fairShare: Enabled}, preemption: {minRuntime: 2s, delay: 1s, disruptionBudgets: Strict}"

// replicas simulates a Deployment of two schedulers.
type replicas struct {
	start   func(context.Context) (*cluster.Process, error)
	current [2]*cluster.Process
	all     []*cluster.Process
}

func startReplicas(ctx context.Context, c *cluster.Cluster, o options, api cluster.Fault) (*replicas, error) {
	proxy, err := c.StartProxy(ctx, api)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, proxy.Stop)
	path := filepath.Join(c.Dir, "soak.yaml")
	var settings string
	if o.shared {
		settings = sharedSettings
	}
	if err := os.WriteFile(path, fmt.Appendf(nil, configuration, settings), 0o600); err != nil {
		return nil, err
	}
	r := &replicas{start: func(ctx context.Context) (*cluster.Process, error) {
		return c.StartAsMuster(ctx, o.binary, "--config="+path, "--kubeconfig="+proxy.Kubeconfig, "-v=3")
	}}
	return r, r.restart(ctx)
}

// restart replaces those that have ended, until one leads.
func (r *replicas) restart(ctx context.Context) error {
	return eventually(ctx, func() error {
		for i, p := range r.current {
			if p == nil || p.Exited() {
				started, err := r.start(ctx)
				if err != nil {
					return err
				}
				r.current[i], r.all = started, append(r.all, started)
			}
		}
		if r.leader() == nil {
			return errors.New("no replica leads")
		}
		return nil
	})
}

// leader returns nil unless exactly one replica believes that it leads.
func (r *replicas) leader() *cluster.Process {
	if r.current[0].Leads() == r.current[1].Leads() {
		return nil
	}
	return r.current[slices.IndexFunc(r.current[:], (*cluster.Process).Leads)]
}

func (s *soak) alarms() (err error) {
	for i, p := range s.replicas.all {
		if alarms := s.Alarms(p); len(alarms) > 0 {
			err = errors.Join(err, fmt.Errorf("replica %d logged: %s", i, alarms[0]))
		}
	}
	return err
}

// crashes are the faults that can end a leader.
func (s *soak) crashes() []action {
	r := s.replicas
	toLeader := func(disrupt func(context.Context, *cluster.Process) error) func(context.Context, *rand.Rand) error {
		return func(ctx context.Context, _ *rand.Rand) error {
			s.api.awaitBinding()
			if leader := r.leader(); leader != nil {
				if err := disrupt(ctx, leader); err != nil {
					return err
				}
			}
			return r.restart(ctx)
		}
	}
	return []action{
		{"killed leaders", 4, toLeader(func(_ context.Context, p *cluster.Process) error { p.Kill(); return nil })},
		{"stopped leaders", 2, toLeader(func(_ context.Context, p *cluster.Process) error { p.Stop(); return nil })},
		{"frozen leaders", 3, toLeader(r.freeze)},
		{"API server restarts", 1, toLeader(func(ctx context.Context, _ *cluster.Process) error { return s.RestartAPIServer(ctx) })},
	}
}

// freeze suspends the leader until the other replica leads.
func (r *replicas) freeze(ctx context.Context, leader *cluster.Process) error {
	leader.Suspend()
	defer leader.Resume()
	other := r.current[1-slices.Index(r.current[:], leader)]
	return eventually(ctx, func() error {
		if !other.Leads() && !other.Exited() {
			return errors.New("the standby has not taken over")
		}
		return nil
	})
}
