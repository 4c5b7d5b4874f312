// Command soak runs a seeded random mix of gangs and faults against the real
// binary and control plane, while package promise watches from outside.
package main

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"time"

	"k8s.io/klog/v2"
)

type options struct {
	seed     uint64
	duration time.Duration
	binary   string
	evidence string
	shared   bool
}

func main() {
	var o options
	flag.Uint64Var(&o.seed, "seed", uint64(rand.Uint32()), "decides the workloads and the faults, but not their timing")
	flag.DurationVar(&o.duration, "duration", 5*time.Minute, "how long to go on, not counting the start and the last drain")
	flag.StringVar(&o.binary, "binary", "bin/muster-scheduler", "the scheduler to run")
	flag.StringVar(&o.evidence, "evidence", "bin/soak", "where a failed run leaves its logs and objects")
	flag.BoolVar(&o.shared, "shared", false, "turn on the order Smallest, fair sharing and the protections from preemption")
	flag.Parse()
	klog.SetLogger(klog.Logger{}) // Clients would log every fault.

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	fmt.Printf("Seed %d. To repeat: make soak SOAK_FLAGS='-seed=%[1]d -duration=%s -shared=%t'\n", o.seed, o.duration, o.shared)
	err := run(ctx, o)
	stop()
	if err != nil {
		fmt.Fprintf(os.Stderr, "Failed with seed %d: %v\n", o.seed, err)
		os.Exit(1)
	}
}
