package integration

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
)

var agreementSeeds = flag.Int("agreement-seeds", 4, "on how many random clusters the answers of kubectl muster are held against the scheduler")

// agreement counts answers, and those that the scheduler has borne out.
type agreement struct{ answers, agreed atomic.Int32 }

func (a *agreement) record(t testing.TB, err error) {
	t.Helper()
	if a.answers.Add(1); err != nil {
		t.Error(err)
	} else {
		a.agreed.Add(1)
	}
}

// Jobs of random sizes are submitted one by one, each after a "fit". Then "why" is asked about some that wait, and one of its remedies is applied.
func TestKubectlAgreesWithTheSchedulerOnRandomClusters(t *testing.T) {
	t.Parallel()
	const jobs, questions = 9, 3
	rates := map[string]*agreement{}
	kinds := []string{"would start", "would wait", "uncordon", "tolerate", "add nodes", "end pods"}
	for _, kind := range kinds {
		rates[kind] = &agreement{}
	}
	t.Cleanup(func() {
		for _, kind := range kinds {
			t.Logf("%s: %d of %d agree", kind, rates[kind].agreed.Load(), rates[kind].answers.Load())
		}
	})
	for seed := range *agreementSeeds {
		t.Run(fmt.Sprint("seed-", seed), func(t *testing.T) {
			c := newRandomCluster(t, uint64(seed))
			for i := range jobs {
				kind, err := c.submit(fmt.Sprint("job", i))
				rates[kind].record(t, err)
			}
			for range questions {
				if kind, err := c.tryRemedy(); kind != "" {
					rates[kind].record(t, err)
				}
			}
		})
	}
}

// randomCluster has racks, two teams, and any settings of the queue. Its GPUs are extended resources or DRA devices.
type randomCluster struct {
	*fixture
	random  *rand.Rand
	teams   []*fixture
	config  string
	devices bool
	// rackOf has that of each node.
	rackOf map[string]string
	jobs   []submittedJob
}

type submittedJob struct {
	*podSet
	size int
}

const gpusPerRandomNode = 4

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func newRandomCluster(t *testing.T, seed uint64) *randomCluster {
	t.Helper()
	f, random := newFixture(t), rand.New(rand.NewPCG(seed, 0))
	c := &randomCluster{fixture: f, random: random, teams: []*fixture{f, f.otherNamespace()}, devices: seed%2 == 1, rackOf: map[string]string{}}
	args := fmt.Sprintf("topology: {levels: [rack]}, queue: {order: %s, fairShare: %s}, reservation: {after: %s}",
		pick(random, "Age", "Smallest"), pick(random, "Enabled", "Disabled"), pick(random, "1ms", "1h"))
	t.Logf("%s; DRA: %t", args, c.devices)
	f.configure(musterProfile(args))
	c.config = strings.TrimPrefix(f.flags[len(f.flags)-1], "--config=")
	cordoned := func(n *v1.Node) { n.Spec.Unschedulable = true }
	open := func(*v1.Node) {}
	for rack := range 2 + random.IntN(2) {
		for range 2 + random.IntN(2) {
			c.addNode(fmt.Sprint("r", rack), pick[nodeOption](random, cordoned, tainted, open, open, open, open, open))
		}
	}
	f.startMuster()
	return c
}

func (c *randomCluster) addNode(rack string, options ...nodeOption) {
	options = append(options, nodeLabel("rack", rack))
	if c.devices {
		c.deviceNodes(1, gpusPerRandomNode, options...)
	} else {
		c.nodes(1, fmt.Sprint("cpu=64 gpu=", gpusPerRandomNode), options...)
	}
	c.rackOf[fmt.Sprint("n", c.nodeCount)] = rack
}

// ask runs a command, and decodes what it prints as JSON.
func (c *randomCluster) ask(p plugin, line string, into any) string {
	c.t.Helper()
	output, _ := p.command(c.ctx, p.args(line+" -o json --scheduler-config="+c.config)...).Output() // The exit code is 2 for a wait.
	if err := json.Unmarshal(output, into); err != nil {
		c.t.Fatalf("%s: %v: %s", line, err, p.says(line, 0))
	}
	return strings.Join(strings.Fields(string(output)), " ") + "\n"
}

// submit returns the answer of "fit" for a random Job, and an error if the scheduler does otherwise.
func (c *randomCluster) submit(name string) (answer string, _ error) {
	team, size, gpus := pick(c.random, c.teams...), 2+c.random.IntN(3), pick(c.random, 1, 2, 2, 3, 4)
	options, keys := []podOption{requests(fmt.Sprint("cpu=1 gpu=", gpus))}, map[string]string{}
	if c.devices {
		options = []podOption{team.claimsGPUs(gpus)}
	}
	if hours := c.random.IntN(5); hours > 0 {
		options = append(options, runtime(fmt.Sprint(hours, "h")))
	}
	if c.random.IntN(5) == 0 {
		options = append(options, c.priority("first-in-line", 100, v1.PreemptNever))
	}
	if c.random.IntN(3) == 0 {
		keys["muster.dev/required-topology"] = "rack"
	}
	manifest := team.jobManifest(name, int32(size), keys, options...)
	var fit struct{ Items []struct{ Starts bool } }
	said := c.ask(team.plugin().reading(manifest), "fit -f -", &fit)

	team.apply("%s", manifest)
	job := submittedJob{&podSet{fixture: team, name: name}, size}
	c.jobs = append(c.jobs, job)
	started := job.settle()
	if !started {
		// The API counts in seconds, so only this keeps the order of the line across a restart.
		created := time.Now().Unix()
		c.eventually(func() error { return errorUnless(time.Now().Unix() > created, "the second has not passed") })
	}
	answer = map[bool]string{true: "would start", false: "would wait"}[fit.Items[0].Starts]
	return answer, errorUnless(started == fit.Items[0].Starts, "%s %s, but the scheduler does otherwise: %s", name, answer, said)
}

func errorUnless(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}

// settle waits until the scheduler has bound all of a job's pods, or has refused them all.
func (j submittedJob) settle() (started bool) {
	j.eventually(func() error {
		bound, pending := j.list()
		refused := slices.DeleteFunc(conditions(pending), func(said string) bool { return !strings.HasPrefix(said, "False Unschedulable") })
		started = len(bound) == j.size
		return errorUnless(started || len(refused) == j.size, "%s has %d pods bound, and %q", j.name, len(bound), conditions(pending))
	})
	return started
}

func (j submittedJob) isPending() bool {
	_, pending := j.list()
	return len(pending) > 0
}

// tryRemedy applies one that "why" names for a waiting job, and returns its kind, or "" if there is none.
// Muster is stopped meanwhile, since a remedy holds if all of it comes at once.
func (c *randomCluster) tryRemedy() (kind string, _ error) {
	waiting := slices.DeleteFunc(slices.Clone(c.jobs), func(j submittedJob) bool { return !j.isPending() })
	if len(waiting) == 0 {
		return "", nil
	}
	job := pick(c.random, waiting...)
	var why struct {
		Outlook struct {
			Uncordon, Tolerate, AwaitedPods []string
			AwaitedAhead                    int
			Growth                          struct {
				Nodes int
				Like  string
			}
		}
	}
	said := c.ask(job.plugin(), "why job/"+job.name, &why)
	type remedy struct {
		kind  string
		named bool
		apply func()
	}
	o := why.Outlook
	remedies := slices.DeleteFunc([]remedy{
		{"uncordon", len(o.Uncordon) > 0, func() { c.kubectl(append([]string{"uncordon"}, o.Uncordon...)...) }},
		{"tolerate", len(o.Tolerate) > 0, job.tolerate},
		{"add nodes", o.Growth.Nodes > 0, func() {
			for range o.Growth.Nodes {
				c.addNode(c.rackOf[o.Growth.Like])
			}
		}},
		// Which pods of the gangs ahead must end depends on where those will run, so the answer only counts them.
		{"end pods", len(o.AwaitedPods) > 0 && o.AwaitedAhead == 0, func() { c.endPods(o.AwaitedPods) }},
	}, func(r remedy) bool { return !r.named })
	if len(remedies) == 0 {
		return "", nil
	}
	chosen := pick(c.random, remedies...)
	c.muster.Stop()
	chosen.apply()
	c.startMuster()
	c.awaitQuiet()
	if job.isPending() {
		now := c.plugin("--scheduler-config=" + c.config)
		return chosen.kind, fmt.Errorf("%s still waits after the remedy %q: %s%s%s", job.name, chosen.kind, said, now.says("get -A -o wide", 0), now.says("nodes -o wide", 0))
	}
	return chosen.kind, nil
}

// awaitQuiet returns once a new Muster has planned each gang, and has bound those that fit. The marker is the last in line.
func (c *randomCluster) awaitQuiet() {
	marker := c.pods("marker", 1, requests("cpu=1000"), c.priority("last-in-line", -100, v1.PreemptNever))
	marker.waits(1, "Unschedulable")
	c.remove("marker-0")
	c.eventually(func() error {
		busy := c.metric(`muster_gangs{phase="starting"}`) + c.metric(`muster_gangs{phase="queued"}`)
		return errorUnless(busy == 0, "%v gangs are queued or starting", busy)
	})
}

func (j submittedJob) tolerate() {
	_, pending := j.list()
	for _, pod := range pending {
		j.update(pod.Name, "", func(pod *v1.Pod) {
			pod.Spec.Tolerations = append(pod.Spec.Tolerations, v1.Toleration{Key: "reserved", Operator: v1.TolerationOpExists})
		})
	}
}

// endPods takes names as namespace/name, and returns once the controllers have taken note.
func (c *randomCluster) endPods(names []string) {
	for _, team := range c.teams {
		for _, name := range names {
			if name, own := strings.CutPrefix(name, team.namespace+"/"); own {
				team.update(name, "status", func(pod *v1.Pod) { pod.Status.Phase = v1.PodSucceeded })
			}
		}
		team.eventually(func() error {
			pods, err := c.Client.CoreV1().Pods(team.namespace).List(c.ctx, metav1.ListOptions{})
			c.must(err)
			claims, err := c.Client.ResourceV1().ResourceClaims(team.namespace).List(c.ctx, metav1.ListOptions{})
			c.must(err)
			active := slices.DeleteFunc(pods.Items, func(pod v1.Pod) bool { return podutil.IsPodTerminal(&pod) && len(pod.Finalizers) == 0 })
			ending := slices.ContainsFunc(active, func(pod v1.Pod) bool { return podutil.IsPodTerminal(&pod) })
			return errorUnless(!ending && len(claims.Items) <= len(active), "pods that have ended still have finalizers or claims")
		})
	}
}
