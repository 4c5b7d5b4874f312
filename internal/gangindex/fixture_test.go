package gangindex

import (
	"fmt"
	"slices"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources"
	"muster.dev/muster/pkg/sources/watch"
)

// fixture is an Index whose pods name a group with the label "group". It is also
// the Index's source and its listener.
type fixture struct {
	*Index
	t *testing.T
	// groups holds the minimum of each gang. At zero its pods have no gang.
	groups   map[string]gang.Declaration
	resolved int
	calls    []string
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, groups: map[string]gang.Declaration{}}
	f.Index = New(f.resolve, f)
	return f
}

func id(name string, uid types.UID) gang.ID {
	return gang.ID{Ref: gang.Ref{Kind: "Group", Name: name, UID: uid}}
}

func key(name string) watch.Key {
	return watch.Key{Resource: schema.GroupResource{Resource: "groups"}, ObjectName: cache.ObjectName{Name: name}}
}

func (f *fixture) resolve(p *v1.Pod) sources.Resolution {
	f.resolved++
	r := sources.Resolution{Ours: p.Spec.SchedulerName == "muster"}
	if name := p.Labels["group"]; name != "" {
		d, found := f.groups[name]
		if !found {
			d = gang.Declaration{Gang: id(name, ""), Problem: gang.Waitf(gang.PodGroupNotFound, "no group")}
		}
		r.Member, r.Declaration, r.Dependencies = !found || d.Min > 0, d, []watch.Key{key(name)}
	}
	return r
}

func (f *fixture) putGroup(id gang.ID, minimum gang.Minimum) {
	f.groups[id.Name] = gang.Declaration{Gang: id, Min: minimum}
	f.Refresh(key(id.Name))
}

func (f *fixture) deleteGroup(name string) {
	delete(f.groups, name)
	f.Refresh(key(name))
}

func (f *fixture) Changed(id gang.ID)  { f.record("changed %s/%s", id.Name, id.UID) }
func (f *fixture) Touched(id gang.ID)  { f.record("touched %s/%s", id.Name, id.UID) }
func (f *fixture) Ungrouped(p *v1.Pod) { f.record("ungrouped %s", p.Name) }

func (f *fixture) record(format string, args ...any) {
	f.calls = append(f.calls, fmt.Sprintf(format, args...))
}

// expect checks a gang's placed members, its need and its pending members.
func (f *fixture) expect(id gang.ID, placed, need int, pending ...string) {
	f.t.Helper()
	g := f.Gang(id)
	if g == nil {
		f.t.Fatalf("gang %s/%s has no member", id.Name, id.UID)
	}
	if tally, got := g.Tally(), names(g.Pending()); tally.Placed != placed || tally.Need != need || !slices.Equal(got, pending) {
		f.t.Errorf("gang %s/%s: placed %d, need %d, pending %v; want %d, %d, %v", id.Name, id.UID, tally.Placed, tally.Need, got, placed, need, pending)
	}
}

func names(pods []*v1.Pod) []string {
	var list []string
	for _, p := range pods {
		list = append(list, p.Name)
	}
	return list
}

var ring = id("ring", "1")

type edit func(*v1.Pod)

func at(second int) metav1.Time { return metav1.NewTime(time.Unix(1_700_000_000+int64(second), 0)) }

// pod returns a pending member of ring, whose UID is its name.
func pod(name string, edits ...edit) *v1.Pod {
	p := &v1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), CreationTimestamp: at(0), Labels: map[string]string{"group": "ring"}},
		Spec:       v1.PodSpec{SchedulerName: "muster"},
	}
	for _, apply := range edits {
		apply(p)
	}
	return p
}

func in(group string) edit    { return func(p *v1.Pod) { p.Labels["group"] = group } }
func created(second int) edit { return func(p *v1.Pod) { p.CreationTimestamp = at(second) } }
func bound(p *v1.Pod)         { p.Spec.NodeName = "node" }
func foreign(p *v1.Pod)       { p.Spec.SchedulerName = "default-scheduler" }
func gated(p *v1.Pod)         { p.Spec.SchedulingGates = []v1.PodSchedulingGate{{Name: "quota"}} }
func terminating(p *v1.Pod)   { p.DeletionTimestamp = new(at(1)) }

// finished makes a pod succeed, with a container that ended at each second.
func finished(seconds ...int) edit {
	return func(p *v1.Pod) {
		bound(p)
		p.Status.Phase = v1.PodSucceeded
		for _, second := range seconds {
			state := v1.ContainerState{Terminated: &v1.ContainerStateTerminated{FinishedAt: at(second)}}
			p.Status.ContainerStatuses = append(p.Status.ContainerStatuses, v1.ContainerStatus{State: state})
		}
	}
}
