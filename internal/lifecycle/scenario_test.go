package lifecycle_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"muster.dev/muster/internal/simcluster"
	"muster.dev/muster/pkg/apis/config"
)

// TestScenarios runs each file in testdata. A command changes the cluster or lets time pass, and is
// followed by the events that the machine got for it, each with its effects. Use -rewrite to accept new output.
//
//	config KEY=VALUE...       change the default settings; it must come first
//	nodes NAME... [gpus=1]    add nodes, with rack=N in that rack and zone, and with starting=1 tainted
//	ready NODE...             take their start-up taints off
//	edit-pools                change a pool of the autoscaler
//	workload NAME OPTION...   declare a workload and create its pods; see declare for the options
//	create NAME [on=NODE,...] create one more pod of a workload, or one on each node
//	delete NAME...            delete pods, or all pods of workloads
//	crash POD...              end pods with an error
//	cordon, uncordon NODE
//	fault KIND [NAME...]      make a fault happen to these pods or workloads, and to no others
//	run DURATION [quiet]      let time pass; a scheduling cycle or an API request takes 1ms
//	degraded                  print the gangs that are shown as degraded
//	show                      print the pods, the holds and why gangs wait
func TestScenarios(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		s := &scenario{workloads: map[string]*simcluster.Workload{}}
		s.start(simcluster.DefaultArgs())
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			s.out.Reset()
			s.do(t, command{d.Cmd, d.CmdArgs})
			for line := range strings.Lines(d.Input) {
				name, args, err := datadriven.ParseLine(line)
				if err != nil {
					t.Fatal(err)
				}
				s.do(t, command{name, args})
			}
			return s.out.String()
		})
	})
}

type scenario struct {
	*simcluster.Cluster
	workloads map[string]*simcluster.Workload
	out       strings.Builder
	quiet     bool
}

func (s *scenario) start(args *config.MusterArgs) {
	s.Cluster = simcluster.New(args)
	s.Latency = func() time.Duration { return time.Millisecond }
	s.OnStep = s.printStep
}

type command struct {
	name string
	args []datadriven.CmdArg
}

// words returns the arguments that have no value.
func (c command) words() (words []string) {
	for _, arg := range c.args {
		if len(arg.Vals) == 0 {
			words = append(words, arg.Key)
		}
	}
	return words
}

func (c command) value(key, fallback string) string {
	if i := slices.IndexFunc(c.args, func(arg datadriven.CmdArg) bool { return arg.Key == key }); i >= 0 {
		return strings.Join(c.args[i].Vals, ",")
	}
	return fallback
}

func (c command) number(t *testing.T, key string, fallback int) int {
	t.Helper()
	n, err := strconv.Atoi(c.value(key, strconv.Itoa(fallback)))
	if err != nil {
		t.Fatal(err)
	}
	return n
}

func (c command) duration(t *testing.T, key string, fallback time.Duration) time.Duration {
	t.Helper()
	return parseDuration(t, c.value(key, fallback.String()))
}

func parseDuration(t *testing.T, text string) time.Duration {
	t.Helper()
	d, err := time.ParseDuration(text)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func (s *scenario) do(t *testing.T, c command) {
	switch words := c.words(); c.name {
	case "config":
		s.configure(t, c)
	case "nodes":
		for _, name := range words {
			s.AddNode(name, int64(c.number(t, "gpus", 1)))
			s.Node(name).Rack = c.number(t, "rack", 0)
			if c.number(t, "starting", 0) > 0 {
				s.SetStarting(name, true)
			}
		}
	case "ready":
		for _, name := range words {
			s.SetStarting(name, false)
		}
	case "edit-pools":
		s.EditPools()
	case "workload":
		s.declare(t, c)
	case "create":
		s.create(s.workloads[words[0]], c, 1)
	case "delete":
		for _, p := range s.Pods() {
			if slices.Contains(words, p.Workload.Name) {
				p.Workload.Controlled = false
				s.Delete(p)
			} else if slices.Contains(words, p.Name) {
				s.Delete(p)
			}
		}
	case "crash":
		for _, name := range words {
			s.Crash(s.Pod(name))
		}
	case "degraded":
		s.showDegraded()
	case "cordon", "uncordon":
		s.Cordon(words[0], c.name == "cordon")
	case "fault":
		if !slices.Contains(simcluster.Faults, simcluster.Fault(words[0])) {
			t.Fatalf("the faults are %v, and not %q", simcluster.Faults, words[0])
		}
		s.Inject(simcluster.Fault(words[0]), words[1:]...)
	case "run":
		s.quiet = slices.Contains(words, "quiet")
		s.Run(parseDuration(t, words[0]))
		s.quiet = false
	case "show":
		s.show()
	default:
		t.Fatalf("unknown command %q", c.name)
	}
}

func (s *scenario) configure(t *testing.T, c command) {
	args := simcluster.DefaultArgs()
	args.Repair.After = c.duration(t, "repair.after", args.Repair.After)
	args.Reservation.After = c.duration(t, "reservation.after", args.Reservation.After)
	args.Reservation.Mode = config.Mode(c.value("reservation.mode", string(args.Reservation.Mode)))
	args.Preemption.Mode = config.Mode(c.value("preemption.mode", string(args.Preemption.Mode)))
	args.Repair.Mode = config.Mode(c.value("repair.mode", string(args.Repair.Mode)))
	args.Queue.Order = config.QueueOrder(c.value("queue.order", string(args.Queue.Order)))
	args.Queue.MaxDelay = c.duration(t, "queue.maxDelay", args.Queue.MaxDelay)
	args.Queue.FairShare = config.Mode(c.value("queue.fairShare", string(args.Queue.FairShare)))
	args.Preemption.MinRuntime, args.Preemption.Delay = c.duration(t, "preemption.minRuntime", 0), c.duration(t, "preemption.delay", 0)
	args.Autoscaling.Mode = config.Mode(c.value("autoscaling.mode", string(args.Autoscaling.Mode)))
	s.start(args)
	s.EvictionTime = c.duration(t, "eviction-time", 0)
	s.PlanCost = c.duration(t, "plan-cost", 0)
}

// declare makes a gang if min is given, and with copies=N as many workloads, numbered from 1.
// With next=N, a gang of N more pods is made once it has started.
func (s *scenario) declare(t *testing.T, c command) {
	words := c.words()
	w := simcluster.Workload{
		Namespace: c.value("namespace", ""), GPUs: int64(c.number(t, "gpus", 1)), Priority: int32(c.number(t, "priority", 0)), Min: c.number(t, "min", 0),
		Parent: c.value("parent", ""), MinGroups: c.number(t, "min-groups", 0), TotalGPUs: int64(c.number(t, "total-gpus", 0)),
		Runtime: c.duration(t, "runtime", 0), Declared: c.duration(t, "declared", 0), Grace: c.duration(t, "grace", 30*time.Second),
		InOneRack: slices.Contains(words, "one-rack"), InOneZone: slices.Contains(words, "one-zone"), TopologyWait: c.duration(t, "topology-wait", 0),
		Inseparable: slices.Contains(words, "inseparable"), Controlled: slices.Contains(words, "controlled"), Foreign: slices.Contains(words, "foreign"),
	}
	copies := c.number(t, "copies", 1)
	for i := range copies {
		if w.Name = words[0]; copies > 1 {
			w.Name = fmt.Sprint(words[0], i+1)
		}
		if size := c.number(t, "next", 0); size > 0 {
			w.Next, w.Delay = &simcluster.Workload{Name: w.Name + "-next", GPUs: w.GPUs, Priority: w.Priority, Min: size, Grace: w.Grace}, c.duration(t, "delay", time.Second)
			s.workloads[w.Next.Name] = w.Next
		}
		s.workloads[w.Name] = new(w)
		s.create(s.workloads[w.Name], c, c.number(t, "pods", max(w.Min, 1)))
	}
}

func (s *scenario) create(w *simcluster.Workload, c command, pods int) {
	nodes := make([]string, pods)
	if on := c.value("on", ""); on != "" {
		nodes = strings.Split(on, ",")
	}
	for _, node := range nodes {
		s.Create(w, node)
	}
}
