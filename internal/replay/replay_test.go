package replay

import (
	"encoding/xml"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"muster.dev/muster/internal/simcluster"
	"muster.dev/muster/pkg/apis/config"
)

const itpHeader = "job_id,submission_time,duration,num_gpu\n"

func TestReadTrace(t *testing.T) {
	want := Job{ID: "7", GPUs: 4, Submit: 10 * time.Second, Runtime: 20 * time.Second}
	swf := Job{ID: "7", User: "3", GPUs: 4, Submit: 10 * time.Second, Runtime: 20 * time.Second, Estimate: 20 * time.Second}
	for text, want := range map[string]Job{
		itpHeader + "7,10,20,4\n8,10,0,4\n": want,
		"\ufeff# A comment\r\n NUM_GPU ,model,Duration,submission_time,job_id\r\n\r\n4, x,20.0 ,10,7\r\n": want,
		"job,submit,start,end,gpus\n7,10,15,35,4":                                                         want,
		"; Note: a, b\n\n 7 10 0 99 2 -1 -1 4 20 -1 1 3 1 -1 -1 -1 -1 -1\r\n":                             swf,
	} {
		if got, err := ReadTrace(strings.NewReader(text)); err != nil || !slices.Equal(got.Jobs, []Job{want}) {
			t.Errorf("%q gives %+v, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{
		"":                                     "has no job",
		"a,b\n":                                "line 1: the header must have",
		itpHeader + "1,2,3,4\n\n1,2,x,4":       `line 4: duration is "x"`,
		itpHeader + "1,2,3":                    "line 2: has 3 fields",
		itpHeader + "1,-2,3,4":                 "line 2: submission_time is negative",
		itpHeader + "1,2,1e99,4":               "line 2: duration",
		itpHeader + "1,2,3,-4":                 "line 2: num_gpu is negative",
		itpHeader + "1,2,NaN,4":                "line 2: duration",
		"job,submit,start,end,gpus\n1,1,9,8,1": "line 2: the end is before",
		"; header\n1 2 3\n":                    "line 2: has 3 fields",
	} {
		if _, err := ReadTrace(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}

func mustReplay(t *testing.T, jobs []Job, options Options) Result {
	t.Helper()
	result, err := Replay(t.Context(), jobs, options)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestReplayBackfillsAndReports(t *testing.T) {
	trace, err := ReadTrace(strings.NewReader(itpHeader + "a,0,3600,12\n=b,10,600,16\nlong,400,7200,4\nshort,500,1000,4\nhuge,0,1,17\n"))
	if err != nil {
		t.Fatal(err)
	}
	result := mustReplay(t, trace.Jobs, Options{Nodes: 2, GPUsPerNode: 8, Runtimes: True, Args: *simcluster.DefaultArgs(), Estimates: 10})
	var csv, svg strings.Builder
	want := "job,submit,start,end,gpus\na,0,0,3600,12\n'=b,10,3600,4200,16\nlong,400,4200,11400,4\nshort,500,500,1500,4\n"
	if err := result.WriteCSV(&csv); err != nil || csv.String() != want || result.TooLarge != 1 {
		t.Errorf("got %v, %d too large, and:\n%s", err, result.TooLarge, &csv)
	}
	r := result.Report()
	if r.All.Longest != 3800 || r.All.Mean != 1847.5 || len(r.BySize) != 2 || *r.Estimates != (Estimates{Asked: 2, Known: 2, MedianWait: 3590, InTime: 1}) {
		t.Errorf("the report is %+v, with %+v", r, r.Estimates)
	}
	if err := result.WriteSVG(&svg, "<a&b>"); err != nil || xml.Unmarshal([]byte(svg.String()), new(struct{})) != nil {
		t.Errorf("got %v and:\n%s", err, &svg)
	}
}

func TestJobDoesNotWaitForOneLongJobWhileAnotherNodeCouldBeDrained(t *testing.T) {
	const month = 30 * 24 * time.Hour
	jobs := []Job{{GPUs: 8, Runtime: month, Estimate: month}, {GPUs: 8, Submit: 10 * time.Second, Runtime: time.Hour}}
	for i := range 500 {
		jobs = append(jobs, Job{GPUs: 1, Submit: time.Second + time.Duration(i)*10*time.Minute, Runtime: 15 * time.Minute})
	}
	for _, runtimes := range []Runtimes{Declared, None} {
		if wait := mustReplay(t, jobs, Options{Nodes: 2, GPUsPerNode: 8, Runtimes: runtimes, Args: *simcluster.DefaultArgs()}).Runs[1].Wait(); wait > time.Hour {
			t.Errorf("with the runtimes %s, it waits %s", runtimes, wait)
		}
	}
}

func TestLevelsKeepAJobInOneRack(t *testing.T) {
	network, err := ReadNetwork(strings.NewReader("host,group,rack\n1,a,x\n2,b,x\n3,c,x\n4,a,x\n5,b,x\n"), 4)
	if err != nil {
		t.Fatal(err)
	}
	options := Options{Nodes: 4, GPUsPerNode: 1, Args: *simcluster.DefaultArgs(), Network: network}
	for _, fewest := range []int{1, 0} {
		if got := mustReplay(t, []Job{{GPUs: 2, Runtime: time.Hour}}, options).Report().Racks; got.Jobs != 1 || got.Fewest != fewest {
			t.Errorf("with the levels %#v: %+v", options.Args.Topology.Levels, got)
		}
		options.Args.Topology.Levels = []string{}
	}
}

func TestEveryJobStartsAndNoGPUIsGivenTwice(t *testing.T) {
	const nodes, gpusPerNode = 6, 4
	for seed := range uint64(48) {
		rng := rand.New(rand.NewPCG(seed, 0))
		var jobs []Job
		for range 80 {
			// Many are alike and of the same second, so that their ranks are equal.
			runtime := time.Duration(1+rng.IntN(4)) * time.Hour
			jobs = append(jobs, Job{
				User: fmt.Sprint(rng.IntN(3)), GPUs: 1 + rng.Int64N(1+rng.Int64N(nodes*gpusPerNode)),
				Submit: time.Duration(rng.IntN(30)) * time.Hour, Runtime: runtime, Estimate: runtime * time.Duration(rng.IntN(3)),
			})
		}
		options := Options{Nodes: nodes, GPUsPerNode: gpusPerNode, Runtimes: []Runtimes{Declared, True, None}[seed%3], Args: *simcluster.DefaultArgs(), Estimates: 20}
		options.Args.Queue.Order, options.Args.Queue.FairShare = config.QueueOrders[seed/3%2], []config.Mode{config.Enabled, config.Disabled}[seed/6%2]
		runs := mustReplay(t, jobs, options).Runs
		for _, run := range runs {
			var used int64
			for _, other := range runs {
				if other.Start <= run.Start && run.Start < other.Start+other.Runtime {
					used += other.GPUs
				}
			}
			if used > nodes*gpusPerNode || run.Wait() < 0 {
				t.Fatalf("seed %d: %d GPUs are in use at the start of %+v", seed, used, run)
			}
		}
	}
}
