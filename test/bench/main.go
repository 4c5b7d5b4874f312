// Bench runs Muster, the stock kube-scheduler and bare bindings on the same
// loads, each time on a fresh real control plane, and compares them. It fails
// if a placement is wrong, but not if a target is missed.
//
//	make bench
//	make bench BENCH_FLAGS='-loads large -contestants muster -runs 1 -profile bin/profiles'
//	make bench BENCH_FLAGS='-out docs/bench.json'
//	go run ./test/bench -in docs/bench.json -svg docs/bench.svg -markdown -
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"syscall"
	"time"
)

type options struct {
	loads       []load
	contestants []contestant
	runs        int
	scale       float64
	patience    time.Duration
	profileDir  string
	muster      musterOptions

	in, out, svg, markdown string
}

func main() {
	o, err := parseFlags()
	if err == nil {
		err = run(o)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parseFlags() (o options, err error) {
	pattern := flag.String("loads", "", "run only the loads that match this `regexp`, of "+loadNames())
	names := flag.String("contestants", "stock,muster,floor", "a comma-separated `list` of who runs")
	flag.IntVar(&o.runs, "runs", 3, "how often each contestant runs each load")
	flag.Float64Var(&o.scale, "scale", 1, "multiply the nodes and pods by this `factor`; the targets are meant for 1")
	racks := flag.Bool("racks", false, "put the nodes of every load in racks and zones")
	flag.StringVar(&o.muster.baseline, "baseline", "", "also run this `program`, which is another build of Muster, such as the last release")
	flag.StringVar(&o.muster.config, "config", "", "give Muster the KubeSchedulerConfiguration in this `file`")
	flag.DurationVar(&o.patience, "patience", 10*time.Minute, "fail if a scheduler binds nothing, or does not cease to write, for this `long`")
	flag.StringVar(&o.profileDir, "profile", "", "run Muster once more on each load, and save its CPU and heap profiles in this `directory`")
	flag.StringVar(&o.out, "out", "", "save the results as JSON in this `file`")
	flag.StringVar(&o.in, "in", "", "run nothing, and read the results from this `file`")
	flag.StringVar(&o.svg, "svg", "", "draw the results as a chart in this `file`")
	flag.StringVar(&o.markdown, "markdown", "", "write the tables as Markdown to this `file`, or with - to standard output")
	flag.Parse()

	switch {
	case flag.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q", flag.Arg(0))
	case o.runs < 1:
		return o, errors.New("-runs must be at least 1")
	case !(o.scale > 0) || math.IsInf(o.scale, 0):
		return o, errors.New("-scale must be a number above 0")
	}
	if o.contestants, err = parseContestants(*names); err != nil {
		return o, err
	}
	if o.contestants = slices.DeleteFunc(o.contestants, func(c contestant) bool { return c == baseline }); o.muster.baseline != "" {
		o.contestants = append(o.contestants, baseline)
	}
	if o.profileDir != "" && !slices.Contains(o.contestants, muster) {
		return o, errors.New("-profile needs muster among the contestants")
	}
	wanted, err := regexp.Compile(*pattern)
	if err != nil {
		return o, fmt.Errorf("-loads: %w", err)
	}
	for _, l := range loads {
		if wanted.MatchString(l.Name) {
			l.Racks = l.Racks || *racks
			o.loads = append(o.loads, l.scaled(o.scale))
		}
	}
	if len(o.loads) == 0 {
		return o, fmt.Errorf("-loads matches none of %s", loadNames())
	}
	return o, nil
}

func run(o options) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	var r results
	if o.in != "" {
		r, err = readResults(o.in)
	} else {
		r, err = measure(ctx, o)
	}
	if err != nil {
		return err
	}
	if o.markdown == "-" {
		fmt.Print(report(r, table.markdown))
	} else {
		fmt.Print(report(r, table.text))
		err = writeIfAsked(o.markdown, report(r, table.markdown))
	}
	return errors.Join(err, writeIfAsked(o.svg, chart(r)))
}

func writeIfAsked(path, content string) error {
	if path == "" {
		return nil
	}
	return os.WriteFile(path, []byte(content), 0o644)
}
