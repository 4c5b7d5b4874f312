package integration

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// eventuallySays is like says, for what the scheduler or a controller has yet to write.
func (p plugin) eventuallySays(line string, phrases ...string) {
	p.t.Helper()
	p.eventually(func() error {
		_, err := p.check(line, 0, phrases...)
		return err
	})
}

func TestKubectlCountsTheGangsAheadThatAreRivals(t *testing.T) {
	f := newFixture(t)
	f.nodes(2, "cpu=8 gpu=2", tainted)
	f.nodes(1, "cpu=2")
	gpu := []podOption{requests("gpu=1"), tolerant}
	const ahead = 6
	for i := range ahead {
		f.gang(fmt.Sprint("a", i), 2, gpu...)
	}
	// No scheduler runs, so the first two have yet to take the free room.
	p := f.plugin()
	p.reading(f.jobManifest("new", 2, nil, gpu...)).says("fit -f -", 2, "job/new would wait", "Number 7", "Behind: a0, a1, a2 and 3 more")
	p.says("why a1", 0, "Fits on")
	p.says("why a2", 0, "0 of 2 pods fit", "!Fits on")

	f.startMuster()
	f.gang("last", 2, gpu...).waits(2, "Unschedulable")
	p.eventuallySays("why last", "Number 5", "5 more nodes like n1 (for it and 4 gangs ahead)", "the end of 4 running pods of a", "and then of 6 pods ahead of it")
	f.pods("busy", 1, runningOn("n3"), requests("cpu=2"))
	f.gang("cpu", 2).waits(2, "Unschedulable")
	p.says("why cpu", 0, "Number 1", "!Behind", "1 more node like n3, or the end of 1 running pod of pod/busy-0")
}

func TestKubectlNamesTheCordonAndTheTaint(t *testing.T) {
	f := startFixture(t)
	f.nodes(3, "cpu=1")
	f.nodes(1, "cpu=1", tainted)
	f.nodes(1, "cpu=500m", tainted)
	f.kubectl("cordon", "n2", "n3")
	pair := f.gang("pair", 2)
	pair.waits(2, "Unschedulable")
	p := f.plugin()
	p.says("why pair", 0, "Kept off: n2, n3, by a cordon n4, by the taint reserved:NoSchedule", "!n5",
		"Starts with: kubectl uncordon n", "!uncordon n2 n3", "or a toleration for reserved:NoSchedule, or 1 more node like n1")
	f.kubectl("taint", "node", "n4", "node.kubernetes.io/disk-pressure:NoSchedule")
	p.says("why pair", 0, "the taint node.kubernetes.io/disk-pressure:NoSchedule", "!a toleration")
}

func TestKubectlWarnsOfWhatWouldSilentlyDoNothing(t *testing.T) {
	f := startFixture(t)
	f.nodes(2, "cpu=4", nodeLabel("rack", "a"))
	p := f.plugin()
	preferring := func(key string) map[string]string { return map[string]string{"muster.dev/preferred-topology": key} }
	p.reading(f.jobManifest("typo", 2, preferring("rakc"))).says("fit -f -", 0, "would start now", `No node has the label "rakc"`)
	p.reading(f.jobManifest("apart", 2, nil, antiAffinityIn("apart", "row"))).says("fit -f -", 0, `No node has the label "row"`)
	p.reading(f.jobManifest("right", 2, preferring("rack"))).says("fit -f -", 0, "!Warning")
	f.job("strict", 2, 2, map[string]string{"muster.dev/required-topology": "rakc"}).waits(2, "Unschedulable", "in one domain of rakc, as no node has that label")
	f.job("typo", 2, 2, preferring("rakc")).runs(2)
	p.says("why typo", 0, `No node has the label "rakc"`)

	const parallel = "give it podManagementPolicy: Parallel"
	f.statefulSet(metav1.ObjectMeta{Name: "db"}, 2, appsv1.OrderedReadyPodManagement).runs(1)
	p.says("why sts/db", 0, "has no gang", parallel)
	p.reading(f.kubectl("get", "sts/db", "--output=yaml")).says("fit -f -", 0, "is no gang", parallel)
	f.deployment("web", 2, nil).runs(2)
	p.says("why deploy/web", 0, "label the Deployment muster.dev/min-count=all")
}

func TestKubectlRefusesMistypedManifestsInPlainWords(t *testing.T) {
	f := newFixture(t, operators)
	job := f.jobManifest("train", 2, minCount("2"))
	for change, phrase := range map[[2]string]string{
		{`"kind":"Job"`, `"kind":"job"`}:         `job in version "v1" cannot be handled as a Job`,
		{`"kind":"Job"`, `"kind":"JOB"`}:         `no matches for kind "JOB"`,
		{`min-count":"2"`, `min-count":2`}:       "metadata.labels[muster.dev/min-count]: invalid value 2: it must be a string, so put it in quotes",
		{`"set":"train"`, `"set":true`}:          "spec.template.metadata.labels[set]: invalid value true",
		{`"completions":2`, `"completions":"2"`}: `spec.completions: invalid value "2": it must be a whole number`,
	} {
		f.plugin().reading(strings.Replace(job, change[0], change[1], 1)).says("fit -f -", 1, phrase, "!Go struct", "!--validate")
	}
	jobSet := f.readFile(examplePath("operators/jobset"))
	f.plugin().reading(strings.Replace(jobSet, "kind: JobSet", "kind: jobset", 1)).says("fit -f -", 1, "cannot be handled as a JobSet")
}

func TestKubectlEndsWhateverTheAPIServerDoes(t *testing.T) {
	f := newFixture(t)
	f.gang("train", 2)
	for name, answer := range map[string]http.HandlerFunc{
		"silence":           func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"too many requests": func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTooManyRequests) },
		"nonsense":          func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") },
	} {
		proxy, err := f.StartProxy(f.ctx, func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
			if strings.HasSuffix(r.URL.Path, "/nodes") {
				apiServer = answer
			}
			apiServer.ServeHTTP(w, r)
		})
		f.must(err)
		t.Cleanup(proxy.Stop)
		if _, err := f.plugin("--kubeconfig="+proxy.Kubeconfig, "--request-timeout=2s").check("why train", 1, "error: "); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestKubectlListsGangsInTheOrderOfService(t *testing.T) {
	f := startFixture(t)
	f.nodes(2, "cpu=1")
	f.gang("a-running", 2, runtime("2h")).runs(2)
	f.pods("b-incomplete", 1, inGang("b-incomplete", 2))
	for _, name := range []string{"z-first", "c-second"} {
		f.gang(name, 2, runtime("1h")).waits(2, "Unschedulable")
	}
	f.gang("y-important", 2, runtime("1h"), f.priority("patient", 10, "Never")).waits(2, "Unschedulable")
	f.eventually(func() error {
		var got []string
		for line := range strings.Lines(f.plugin().says("get --no-headers", 0)) {
			cells := strings.Fields(line)
			const place, start, nodes = 8, 9, 12
			got = append(got, fmt.Sprintf("%s %s %t %s", cells[0], cells[place], cells[start] != "-" && cells[start] != "unknown", cells[nodes]))
		}
		const want = "y-important 1 true -, z-first 2 true -, c-second 3 true -, b-incomplete - false -, a-running - false 2"
		return errorUnless(strings.Join(got, ", ") == want, "got %q, want %s", got, want)
	})
	f.plugin().says("why a-running", 0, "State: Running for", "Runs on: n1 (1 pod), n2 (1 pod)", "Ends: In 1")
}

func TestKubectlSaysWhoPreemptedAJobThatHasNoPodsLeft(t *testing.T) {
	f := startFixture(t)
	f.nodes(1, "cpu=4")
	low := f.job("low", 2, 2, nil)
	low.runs(2)
	f.gang("bare", 2).runs(2)
	// The Job makes no new pods.
	f.kubectl("create", "quota", "none", "--hard=count/pods=0")
	other := f.otherNamespace()
	urgent := other.gang("urgent", 4, f.urgent())
	f.evicted(4, "")
	urgent.runs(4)

	f.event("Job/low", "PodsPreempted", `Gang "low" (Job) lost 2 pods. Preempted by the gang of pod`, "priority 1000")
	byWhom := "lost 2 pods. Preempted by urgent in " + other.namespace
	f.eventually(func() error { return errorUnless(f.kubectl("get", "pods", "--output=name") == "", "pods are left") })
	f.plugin().eventuallySays("why job/low", "State: No pods", `Gang "low" (Job) `+byWhom)
	f.plugin().eventuallySays("why bare", `Gang "bare" `+byWhom)
	f.as("tenant", "pods, jobs, events", false).says("why low", 0, "Preempted by the gang of pod", "!urgent")
	f.apply(`{apiVersion: v1, kind: Event, metadata: {name: e}, reason: Other, involvedObject: {kind: Service, namespace: %s, name: web, uid: "1"}}`, f.namespace)
	f.plugin().says("why web", 1, `named "web"`)
	f.plugin().says("why job/never", 1, `named "job/never"`)
}

func TestKubectlTopAddsUpEachNamespace(t *testing.T) {
	for name, claims := range map[string]bool{"nvidia.com/gpu": false, "gpu": true} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			other := f.otherNamespace()
			gpus := func(f *fixture, count int) podOption {
				if claims {
					return f.claimsGPUs(count)
				}
				return requests(fmt.Sprint("gpu=", count))
			}
			for _, rack := range []string{"a", "a", "b", "b"} {
				if claims {
					f.deviceNodes(1, 4, nodeLabel("rack", rack))
				} else {
					f.nodes(1, "gpu=4", nodeLabel("rack", rack))
				}
			}
			f.configure(musterProfile("topology: {levels: [rack]}, reservation: {after: 1ms}"))
			config := strings.Replace(f.flags[len(f.flags)-1], "--config", "--scheduler-config", 1)
			f.startMuster()
			f.gang("train", 2, gpus(f, 3), selecting("rack", "a"), runtime("1h")).runs(2)
			other.pods("notebook", 1, gpus(other, 1), selecting("kubernetes.io/hostname", "n3")).runs(1)
			f.plugin(config).says("top", 0, f.namespace+" "+name+" 6 0 0 0 -", other.namespace+" "+name+" 1 0 0 0 -",
				"Free: 9 of 16", "Fragmented: 56%: 5 GPUs on 3 partly used nodes, and 4 on 1 empty node", "7 GPUs in one rack (b)", "4 GPUs in one node (n4)")

			other.gang("large", 2, gpus(other, 4), selecting("rack", "a")).waits(2, "Unschedulable", reserved)
			f.plugin(config).says("top", 0, other.namespace+" "+name+" 1 2 8 1", "Free: 7 of 16")
			f.plugin(config).says("top -o json", 0, `"heldIdle": 2`, `"waitingSince"`)
			other.as("tenant", "pods, resourceclaims", false).says("top", 0, other.namespace+" "+name+" 1 0 8 1", "you may not list nodes", "muster-viewer", "!Free:", "!"+f.namespace)
		})
	}
}

func TestATrainingJobIsNotAdvisedToStartInPart(t *testing.T) {
	f := startFixture(t)
	f.nodes(2, "cpu=2 gpu=2")
	noAdvice := func(set *podSet) {
		t.Helper()
		if _, pending := set.list(); strings.Contains(conditions(pending)[0], "min-count") {
			t.Errorf("%s reads: %s", set.name, conditions(pending)[0])
		}
	}
	train := f.job("train", 5, 5, nil, requests("gpu=1"))
	train.waits(5, "Unschedulable")
	noAdvice(train)
	f.pods("busy", 1, runningOn("n1"))
	patient := f.job("patient", 4, 4, nil)
	patient.waits(4, "Unschedulable")
	noAdvice(patient)
	f.job("sweep", 5, 5, nil).waits(5, "Unschedulable", "It would not fit even on empty nodes. If its pods can work without each other, label the Job muster.dev/min-count=1.")
}

func TestAPartlyBoundGangSaysWhatItLacks(t *testing.T) {
	f := newFixture(t)
	f.nodes(1, "cpu=7")
	train := f.pods("train", 0, inGang("train", 8))
	train.add(7, runningOn("n1"), runtime("1h"))
	train.add(1)
	f.startMuster()
	train.waitsPartlyBound(7, 1, "Unschedulable", "there is no room for 1 more pod, with 7 of 8 bound: Insufficient cpu")
	f.plugin().says("why train", 0, "State: Partial", "the other, train-7, needs cpu: 1", "Runs on: n1 (7 pods)", "its bound pods would end before there is room")
}

func TestKubectlTriesRemediesForAFurtherSegment(t *testing.T) {
	f := startFixture(t)
	f.nodes(2, "cpu=1")
	f.nodes(1, "cpu=1", tainted)
	f.job("train", 4, 4, map[string]string{"muster.dev/min-count": "2", "muster.dev/segment-size": "2"}).runs(2)
	f.plugin().eventuallySays("why train", "2 pods above its minimum pending", "Starts with: 2 more nodes like n1", "!a toleration")
}
