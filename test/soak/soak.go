package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"muster.dev/muster/test/cluster"
	"muster.dev/muster/test/promise"
)

const (
	// actionPeriod is how long a round submits work and injects faults. After that, all must settle.
	actionPeriod = 15 * time.Second
	// steady is how long nothing must be left to do.
	steady = 2 * time.Second
	// waitTimeout bounds every wait. A watch that has failed often backs off for up to a minute.
	waitTimeout = 2 * time.Minute
	// faultFreeEvery is how often a round has no faults, so that no partial start is excused.
	faultFreeEvery = 4
)

// terms go with the MusterArgs in replicas.go.
var terms = promise.Terms{Repair: 5 * time.Second, Lag: 4 * time.Second, Slack: 30 * time.Second}

type soak struct {
	*cluster.Cluster
	checker   *promise.Checker
	api       *api
	replicas  *replicas
	kubelet   *kubelet
	generator *generator
	actionLog *actionLog
	// Each worker has its own random source, so that their timing changes no choice.
	workRand, apiRand, crashRand *rand.Rand
	// settled is how long each round took to settle.
	settled []time.Duration
	// halfTime is the idle leader's footprint after the first half.
	halfTime footprint
}

func run(ctx context.Context, o options) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	c, err := cluster.Start(ctx, cluster.Options{NativeGroups: true, Progress: os.Stderr})
	if err != nil {
		return err
	}
	defer c.Stop()
	newRand := func(stream uint64) *rand.Rand { return rand.New(rand.NewPCG(o.seed, stream)) }
	s := &soak{Cluster: c, actionLog: newActionLog(), api: &api{bindingSeen: make(chan struct{})}, workRand: newRand(1), apiRand: newRand(2), crashRand: newRand(3)}
	if err := s.setUp(ctx, o); err != nil {
		return err
	}
	err = errors.Join(s.runHalves(ctx, o.duration), s.alarms())
	s.report()
	if err != nil {
		return errors.Join(err, s.saveEvidence(context.WithoutCancel(ctx), o.evidence))
	}
	return nil
}

func (s *soak) setUp(ctx context.Context, o options) (err error) {
	if err := s.Install(ctx, cluster.Coscheduling, cluster.Volcano); err != nil {
		return err
	}
	terms := terms
	terms.AnyOrder = o.shared
	if s.checker, err = promise.Watch(ctx, s.Client, terms); err != nil {
		return err
	}
	s.kubelet = startKubelet(ctx, s.Client)
	if s.generator, err = newGenerator(ctx, s); err != nil {
		return err
	}
	if _, err := s.StartStockScheduler(ctx, "--leader-elect=false"); err != nil {
		return err
	}
	s.replicas, err = startReplicas(ctx, s.Cluster, o, s.api.serve)
	return err
}

// runHalves ends no leader in the second half, since a new process would hide what the old one has leaked.
func (s *soak) runHalves(ctx context.Context, duration time.Duration) error {
	if err := s.rounds(ctx, duration/2, true); err != nil {
		return err
	}
	// One round more, since the leader may be new and has yet to fill its pools and caches.
	if err := errors.Join(s.rounds(ctx, 0, false), s.drain(ctx)); err != nil {
		return err
	}
	leader := s.replicas.leader()
	start, err := awaitIdle(ctx, leader, nil)
	if err != nil {
		return err
	}
	s.halfTime = start
	fmt.Println("Idle at half time:", start)
	if err := errors.Join(s.rounds(ctx, duration/2, false), s.drain(ctx)); err != nil {
		return err
	}
	end, err := awaitIdle(ctx, leader, &start)
	fmt.Println("Idle at the end:  ", end)
	return errors.Join(err, s.checker.Err())
}

// rounds runs rounds for a duration, and at least one.
func (s *soak) rounds(ctx context.Context, duration time.Duration, crashes bool) error {
	for end := time.Now().Add(duration); ; {
		round := len(s.settled) + 1
		s.actionLog.note("round", "%d", round)
		if err := s.runActions(ctx, round%faultFreeEvery != 0, crashes); err != nil {
			return fmt.Errorf("round %d: %w", round, err)
		}
		settleCtx, cancel := context.WithTimeout(ctx, waitTimeout)
		took, err := s.checker.Settle(settleCtx, steady)
		cancel()
		if err != nil {
			return fmt.Errorf("round %d: %w", round, err)
		}
		s.settled = append(s.settled, took)
		fmt.Printf("Round %d settled in %s; %d starts so far.\n", round, took.Round(100*time.Millisecond), s.checker.Figures().Starts)
		if time.Now().After(end) {
			return nil
		}
	}
}

// runActions runs work, faults of the API and crashes side by side, and returns when all have passed.
func (s *soak) runActions(ctx context.Context, faulty, crashes bool) error {
	watches, end := s.api.watches.Open(), time.Now().Add(actionPeriod)
	var workers sync.WaitGroup
	var errs [3]error
	startWorker := func(i int, rng *rand.Rand, pause time.Duration, actions []action) {
		workers.Go(func() {
			for errs[i] == nil && time.Now().Before(end) && sleep(ctx, time.Duration(rng.Int64N(int64(pause)))) {
				errs[i] = s.perform(ctx, rng, actions)
			}
		})
	}
	if !faulty {
		startWorker(0, s.workRand, 300*time.Millisecond, s.generator.work())
		workers.Wait()
		return errs[0]
	}
	defer s.checker.Fault()()
	startWorker(0, s.workRand, 300*time.Millisecond, append(s.generator.work(), s.generator.churn()...))
	startWorker(1, s.apiRand, 4*time.Second, s.api.faults())
	if crashes {
		startWorker(2, s.crashRand, 8*time.Second, s.crashes())
	}
	workers.Wait()
	return errors.Join(errors.Join(errs[:]...), s.replicas.restart(ctx), eventually(ctx, func() error {
		if open := s.api.watches.Open(); open < watches {
			return fmt.Errorf("only %d of Muster's %d watches are back", open, watches)
		}
		return nil
	}))
}

// An action is something that may happen in a round. Its weight says how often.
type action struct {
	name   string
	weight int
	do     func(context.Context, *rand.Rand) error
}

func (s *soak) perform(ctx context.Context, rng *rand.Rand, actions []action) error {
	var weighted []action
	for _, a := range actions {
		for range a.weight {
			weighted = append(weighted, a)
		}
	}
	a := pick(rng, weighted)
	s.actionLog.count(a.name)
	// An action draws as many numbers as the cluster's state calls for. It gets a source of its own, so that this changes no later choice.
	if err := a.do(ctx, rand.New(rand.NewPCG(rng.Uint64(), 0))); err != nil {
		return fmt.Errorf("%s: %w", a.name, err)
	}
	return nil
}

func (s *soak) drain(ctx context.Context) error {
	s.actionLog.note("drain", "")
	return s.generator.clear(ctx)
}

func pick[T any](rng *rand.Rand, from []T) T { return from[rng.IntN(len(from))] }

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// eventually retries until try succeeds, which also outlasts a restart of the API server.
func eventually(ctx context.Context, try func() error) (lastErr error) {
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, waitTimeout, true, func(context.Context) (bool, error) {
		lastErr = try()
		return lastErr == nil, nil
	})
	if err != nil {
		return errors.Join(err, lastErr)
	}
	return nil
}
