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
	// A round is a storm of work and faults, and then a calm in which all must settle.
	stormLength = 15 * time.Second
	// steady is how long nothing must be left to do.
	steady = 2 * time.Second
	// patience bounds every wait. A watch that has failed often backs off for up to a minute.
	patience = 2 * time.Minute
	// fairEvery is how often a storm has no faults, so that no partial start is excused.
	fairEvery = 4
)

// terms go with the MusterArgs in replicas.go.
var terms = promise.Terms{Repair: 5 * time.Second, Lag: 4 * time.Second, Slack: 30 * time.Second}

type soak struct {
	*cluster.Cluster
	checker  *promise.Checker
	api      *api
	replicas *replicas
	kubelet  *kubelet
	world    *world
	diary    *diary
	// Each source of chance has its own dice, so that their timing changes no choice.
	workDice, apiDice, crashDice *rand.Rand
	// settled is how long each calm took.
	settled []time.Duration
	// halfTime is the idle leader's footprint then.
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
	dice := func(stream uint64) *rand.Rand { return rand.New(rand.NewPCG(o.seed, stream)) }
	s := &soak{Cluster: c, diary: newDiary(), api: &api{ambush: make(chan struct{})}, workDice: dice(1), apiDice: dice(2), crashDice: dice(3)}
	if err := s.setUp(ctx, o.binary); err != nil {
		return err
	}
	err = errors.Join(s.halves(ctx, o.duration), s.alarms())
	s.report()
	if err != nil {
		return errors.Join(err, s.saveEvidence(context.WithoutCancel(ctx), o.evidence))
	}
	return nil
}

func (s *soak) setUp(ctx context.Context, binary string) (err error) {
	if err := s.Install(ctx, cluster.Coscheduling, cluster.Volcano); err != nil {
		return err
	}
	if s.checker, err = promise.Watch(ctx, s.Client, terms); err != nil {
		return err
	}
	s.kubelet = startKubelet(ctx, s.Client)
	if s.world, err = newWorld(ctx, s); err != nil {
		return err
	}
	if _, err := s.StartStockScheduler(ctx, "--leader-elect=false"); err != nil {
		return err
	}
	s.replicas, err = startReplicas(ctx, s.Cluster, binary, s.api.serve)
	return err
}

// halves ends no leader in the second half, since a new process would hide what the old one has leaked.
func (s *soak) halves(ctx context.Context, duration time.Duration) error {
	if err := s.rounds(ctx, duration/2, true); err != nil {
		return err
	}
	// One storm more, since the leader may be new and has yet to fill its pools and caches.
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

// rounds plays at least one.
func (s *soak) rounds(ctx context.Context, duration time.Duration, crashes bool) error {
	for end := time.Now().Add(duration); ; {
		round := len(s.settled) + 1
		s.diary.note("round", "%d", round)
		if err := s.storm(ctx, round%fairEvery != 0, crashes); err != nil {
			return fmt.Errorf("round %d: %w", round, err)
		}
		calm, cancel := context.WithTimeout(ctx, patience)
		took, err := s.checker.Settle(calm, steady)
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

// storm runs work, faults of the API and crashes side by side, and returns when all have passed.
func (s *soak) storm(ctx context.Context, faulty, crashes bool) error {
	watches, end := s.api.watches.Open(), time.Now().Add(stormLength)
	var lanes sync.WaitGroup
	var errs [3]error
	lane := func(i int, dice *rand.Rand, pause time.Duration, acts []act) {
		lanes.Go(func() {
			for errs[i] == nil && time.Now().Before(end) && sleep(ctx, time.Duration(dice.Int64N(int64(pause)))) {
				errs[i] = s.perform(ctx, dice, acts)
			}
		})
	}
	if !faulty {
		lane(0, s.workDice, 300*time.Millisecond, s.world.work())
		lanes.Wait()
		return errs[0]
	}
	defer s.checker.Fault()()
	lane(0, s.workDice, 300*time.Millisecond, append(s.world.work(), s.world.churn()...))
	lane(1, s.apiDice, 4*time.Second, s.api.faults())
	if crashes {
		lane(2, s.crashDice, 8*time.Second, s.crashes())
	}
	lanes.Wait()
	return errors.Join(errors.Join(errs[:]...), s.replicas.revive(ctx), eventually(ctx, func() error {
		if open := s.api.watches.Open(); open < watches {
			return fmt.Errorf("only %d of Muster's %d watches are back", open, watches)
		}
		return nil
	}))
}

// An act is something that may happen in a storm.
type act struct {
	name   string
	weight int
	do     func(context.Context, *rand.Rand) error
}

func (s *soak) perform(ctx context.Context, dice *rand.Rand, acts []act) error {
	var lots []act
	for _, a := range acts {
		for range a.weight {
			lots = append(lots, a)
		}
	}
	a := pick(dice, lots)
	s.diary.count(a.name)
	// An act rolls as often as the cluster's state calls for, which must not shift the next ones.
	if err := a.do(ctx, rand.New(rand.NewPCG(dice.Uint64(), 0))); err != nil {
		return fmt.Errorf("%s: %w", a.name, err)
	}
	return nil
}

func (s *soak) drain(ctx context.Context) error {
	s.diary.note("drain", "")
	return s.world.clear(ctx)
}

func pick[T any](dice *rand.Rand, from []T) T { return from[dice.IntN(len(from))] }

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// eventually tries until there is no complaint. That rides out a restart of the API server too.
func eventually(ctx context.Context, try func() error) (complaint error) {
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, patience, true, func(context.Context) (bool, error) {
		complaint = try()
		return complaint == nil, nil
	})
	if err != nil {
		return errors.Join(err, complaint)
	}
	return nil
}
