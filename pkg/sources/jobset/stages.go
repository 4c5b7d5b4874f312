package jobset

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources"
)

// A stage is the Jobs that the controller makes at the same time. Under exclusive-topology a
// webhook splits each stage again: a Job's followers are made only once its first pod is bound.

const ready, complete = "Ready", "Complete"

// run is one attempt of a JobSet. A restart makes all pods anew, whatever became of the last ones.
type run struct {
	*jobSet
	// owner is the JobSet, or its TrainJob.
	owner   gang.Ref
	attempt string
	// stages has, for each replicated job, the index of the first of its stage.
	stages []int
}

func newRun(set *jobSet, owner gang.Ref, attempt string) run {
	r, firsts := run{jobSet: set, owner: owner, attempt: cmp.Or(attempt, firstAttempt)}, map[string]int{}
	for i := range set.Spec.ReplicatedJobs {
		var awaited []string
		for _, d := range set.dependencies(i) {
			awaited = append(awaited, d.Name+" "+d.Status)
		}
		key := strings.Join(slices.Sorted(slices.Values(awaited)), ",")
		if _, seen := firsts[key]; !seen {
			firsts[key] = i
		}
		r.stages = append(r.stages, firsts[key])
	}
	return r
}

// dependencies returns what a replicated job waits for. InOrder is the same as each waiting for the one before to be ready.
func (s *jobSet) dependencies(i int) []dependency {
	switch jobs := s.Spec.ReplicatedJobs; {
	case !s.isInOrder():
		return jobs[i].DependsOn
	case i > 0:
		return []dependency{{Name: jobs[i-1].Name, Status: ready}}
	}
	return nil
}

func (r run) gangOf(i int, followers bool) gang.ID {
	var parts []string
	if first := r.stages[i]; first > 0 {
		parts = append(parts, "stage "+r.Spec.ReplicatedJobs[first].Name)
	}
	if followers {
		parts = append(parts, "followers")
	}
	if r.attempt != firstAttempt {
		parts = append(parts, "restart "+r.attempt)
	}
	return gang.ID{Ref: r.owner, Part: strings.Join(parts, ", ")}
}

// size returns how many pods each of its Jobs runs at once.
func (j *replicatedJob) size() int32 {
	parallelism := ptr.Deref(j.Template.Spec.Parallelism, 1)
	return min(parallelism, ptr.Deref(j.Template.Spec.Completions, parallelism))
}

func (j *replicatedJob) replicas() int32 { return ptr.Deref(j.Replicas, 1) }

// stage returns the gang of a replicated job's first pods, or of its followers.
func (r run) stage(own int, followers bool, progress *progress) sources.Stage {
	stage := sources.Stage{Gang: r.gangOf(own, followers), Role: r.Spec.ReplicatedJobs[own].Name, Finite: true, Inseparable: true}
	for i := range r.Spec.ReplicatedJobs {
		job := &r.Spec.ReplicatedJobs[i]
		if r.stages[i] != r.stages[own] {
			stage.Later = "the JobSet makes its other Jobs at another time"
			continue
		}
		size, done := job.size(), progress.of(progressKey{r.UID, r.attempt, job.Name})
		finished := done.all
		switch split := r.leadersFirst(job); {
		case followers && split:
			size, finished = max(size, 1)-1, max(done.all-done.first, 0)
		case followers:
			continue
		case split:
			size, finished = min(size, 1), done.first
			stage.Later = "under exclusive-topology a Job's other pods are made only once its first is bound"
		}
		pods := sources.Pods(job.replicas(), size)
		stage.Roles = append(stage.Roles, sources.Role{Name: job.Name, Min: pods, Size: pods, Finished: finished})
	}
	return stage
}

// laterPods are pods of a replicated job that do not exist yet.
type laterPods struct {
	gang.Expected
	job *replicatedJob
}

// expect reads the keys of the later pods, and keeps as many of them as their gangs need.
func expect(later []laterPods, set *sources.Owner) []gang.Expected {
	// A role of one pod is needed under any minimum, so those count first.
	taken := map[gang.ID]int{}
	for _, l := range later {
		if l.Count == 1 {
			taken[l.Gang]++
		}
	}
	var expected []gang.Expected
	for _, l := range later {
		job := &sources.Owner{Object: &l.job.Template.ObjectMeta, Above: set}
		e, minimum := sources.Later{Expected: l.Expected, Owner: job}.Expect()
		if minimum > 1 && e.Count > 1 {
			e.Count = min(e.Count, max(int(minimum)-taken[e.Gang], 0))
			taken[e.Gang] += e.Count
		}
		expected = append(expected, e)
	}
	return expected
}

// followersOf returns the pods that a Job's first pod brings with it.
func (r run) followersOf(i int, jobName string) laterPods {
	job := &r.Spec.ReplicatedJobs[i]
	return laterPods{gang.Expected{Gang: r.gangOf(i, true), Set: jobName, Count: int(job.size()) - 1, Template: job.Template.Spec.Template.Usable()}, job}
}

// laterStages returns the pods that must run beside a stage: those that wait for it to be ready, directly or through each
// other. A Job that waits for anything to complete, which has not by the time that the stage starts, may have that one's room.
func (r run) laterStages(own int) (expected []laterPods) {
	started, completed := r.before(own)
	running := map[string]bool{}
	for i := range r.Spec.ReplicatedJobs {
		running[r.Spec.ReplicatedJobs[i].Name] = r.stages[i] == r.stages[own]
	}
	// A Job may depend only on those that are listed before it.
	for i := range r.Spec.ReplicatedJobs {
		job, dependencies := &r.Spec.ReplicatedJobs[i], r.dependencies(i)
		joins := slices.ContainsFunc(dependencies, func(d dependency) bool { return d.Status == ready && running[d.Name] })
		waitsLonger := slices.ContainsFunc(dependencies, func(d dependency) bool {
			return !completed[d.Name] && (d.Status == complete || !running[d.Name] && !started[d.Name])
		})
		if joins && !waitsLonger && !running[job.Name] {
			running[job.Name] = true
			expected = append(expected, r.podsOf(i)...)
		}
	}
	return expected
}

// before returns the replicated jobs that have started, and those that have completed, by the time that one is made.
func (r run) before(own int) (started, completed map[string]bool) {
	started, completed = map[string]bool{r.Spec.ReplicatedJobs[own].Name: true}, map[string]bool{}
	for i := own; i >= 0; i-- {
		if started[r.Spec.ReplicatedJobs[i].Name] {
			for _, d := range r.dependencies(i) {
				started[d.Name], completed[d.Name] = true, completed[d.Name] || d.Status == complete
			}
		}
	}
	return started, completed
}

// podsOf returns all pods of a replicated job. Followers are named as their own Job's first pod will name them.
func (r run) podsOf(i int) []laterPods {
	job := &r.Spec.ReplicatedJobs[i]
	first := gang.Expected{Gang: r.gangOf(i, false), Set: job.Name, Count: sources.Pods(job.replicas(), job.size()), Template: job.Template.Spec.Template.Usable()}
	if !r.leadersFirst(job) {
		return []laterPods{{first, job}}
	}
	first.Count = sources.Pods(job.replicas(), min(job.size(), 1))
	all := []laterPods{{first, job}}
	for index := range min(int(job.replicas()), gang.MaxRoles) {
		all = append(all, r.followersOf(i, r.jobName(job, index)))
	}
	return all
}

func (s *jobSet) jobName(job *replicatedJob, index int) string {
	return fmt.Sprintf("%s-%s-%d", s.Name, job.Name, index)
}
