package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// actionLog is what the soak has done. It is safe for concurrent use.
type actionLog struct {
	mu     sync.Mutex
	lines  strings.Builder
	counts map[string]int
}

func newActionLog() *actionLog { return &actionLog{counts: map[string]int{}} }

func (d *actionLog) note(what, format string, args ...any) {
	d.mu.Lock()
	defer d.mu.Unlock()
	fmt.Fprintln(&d.lines, time.Now().Format("15:04:05.000"), what, fmt.Sprintf(format, args...))
}

func (d *actionLog) count(action string) {
	d.note(action, "")
	d.mu.Lock()
	defer d.mu.Unlock()
	d.counts[action]++
}

func (s *soak) report() {
	fmt.Println("Done to the cluster:")
	for _, action := range slices.Sorted(maps.Keys(s.actionLog.counts)) {
		fmt.Printf("%7d  %s\n", s.actionLog.counts[action], action)
	}
	f := s.checker.Figures()
	fmt.Printf("Seen: %d starts, %d bindings, %d allocations of devices, %d victims (%d of them backfill), %d repairs, %d collisions with kube-scheduler.\n",
		f.Starts, f.Bindings, f.Allocations, f.Victims, f.OverdueVictims, f.Repairs, f.Collisions)
	fmt.Printf("The longest incomplete start took %s, faults included.\n", f.LongestPartial.Round(100*time.Millisecond))
	if times := slices.Sorted(slices.Values(s.settled)); len(times) > 0 {
		fmt.Printf("After %d rounds, all was settled in a median of %s, and at most %s.\n",
			len(times), times[len(times)/2].Round(100*time.Millisecond), times[len(times)-1].Round(100*time.Millisecond))
	}
}

// saveEvidence writes the action log, the replicas' logs, the leader's profiles and the cluster's objects.
func (s *soak) saveEvidence(ctx context.Context, dir string) error {
	files := map[string]string{"actions.txt": s.actionLog.lines.String(), "heap-at-half-time.pprof": s.halfTime.profile}
	for i, p := range s.replicas.all {
		files[fmt.Sprintf("replica-%d.log", i)] = p.Log()
	}
	// Whatever can still be had is of use.
	files["objects.yaml"], _ = s.Kubectl(ctx, "", "get", "nodes,pods", "--all-namespaces", "--output=yaml")
	files["events.txt"], _ = s.Kubectl(ctx, "", "events", "--all-namespaces")
	if leader := s.replicas.leader(); leader != nil {
		files["metrics.txt"], _ = leader.Get(ctx, "/metrics")
		files["goroutines.txt"], _ = leader.Get(ctx, "/debug/pprof/goroutine?debug=1")
		files["heap.pprof"], _ = leader.Get(ctx, "/debug/pprof/heap?gc=1")
	}
	err := os.MkdirAll(dir, 0o750)
	for name, content := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	fmt.Println("The evidence is in", dir)
	return err
}
