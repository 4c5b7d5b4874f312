package builtin

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/tools/cache"

	"muster.dev/muster/internal/gangindex"
	"muster.dev/muster/internal/placeholder"
	"muster.dev/muster/pkg/gang"
)

var (
	oddNumbers = []int64{0, -1, -2, gang.MaxMinimum + 1, math.MaxInt32, 1<<32 + 2, math.MaxInt64, math.MinInt64}
	oddTexts   = []string{"", "all", "app", "../team/app", "100%s\n\xff\xfe", strings.Repeat("long\U0001F680", 2000), "1e999999999", "1e-999999999", "9E"}
)

// FuzzObjects corrupts an example. The bits of numbers and texts choose which of its
// numbers and strings are replaced, and any one field may get JSON of another type.
func FuzzObjects(f *testing.F) {
	const all, even, odd = math.MaxUint64, 0x5555555555555555, 0xaaaaaaaaaaaaaaaa
	names := examples()
	for i := range names {
		for _, bits := range []uint64{all, even, odd} {
			for _, number := range oddNumbers {
				f.Add(uint8(i), bits, number, uint64(0), "", uint8(0), "")
			}
			for _, text := range oddTexts {
				f.Add(uint8(i), uint64(0), int64(0), bits, text, uint8(0), "")
			}
		}
		for j, raw := range []string{`null`, `"two"`, `[null]`, `{"a": {}}`, `2.5`, `true`} {
			f.Add(uint8(i), uint64(0), int64(0), uint64(0), "", uint8(j), raw)
		}
	}
	f.Fuzz(func(t *testing.T, which uint8, numbers uint64, number int64, texts uint64, text string, one uint8, raw string) {
		s := load(t, names[int(which)%len(names)])
		next := func(bits *uint64) bool {
			defer func() { *bits >>= 1 }()
			return *bits&1 == 1
		}
		fields := s.fields()
		for _, f := range fields {
			value, isText := f.value.(string)
			_, notNumeric := strconv.Atoi(value)
			switch _, isNumber := f.value.(int64); {
			case isNumber && next(&numbers):
				f.set(number)
			case notNumeric == nil && next(&numbers):
				f.set(fmt.Sprint(number))
			case isText && next(&texts):
				f.set(text)
			}
		}
		if value := new(any); utiljson.Unmarshal([]byte(raw), value) == nil {
			fields[int(one)%len(fields)].set(*value)
		}
		checkGangs(t, s.resolveGangs(t, namespace))
	})
}

// FuzzKeys reads each line of its input as "key=value", for an annotation or
// with a leading "+" a label. An empty line begins the next pod. The bits of
// states say which pods are the Job's, and how far each has come.
func FuzzKeys(f *testing.F) {
	const ring = "muster.dev/gang=ring\n"
	for _, key := range append(slices.Clone(gang.Keys), "MUSTER.dev/Min-Count", "muster.dev/\xff", "scheduling.k8s.io/group-name", "kueue.x-k8s.io/pod-group-name") {
		for i, value := range append(slices.Clone(oddTexts), "2", " -1 ", "2000000000", "90m", "rack") {
			f.Add(key+"="+value, uint64(i%2))
			f.Add(ring+"muster.dev/min-count=2\n\n"+ring+"muster.dev/role=head\n"+key+"="+value+"\n\n"+ring+"+"+key+"=1", uint64(i)*0x111)
		}
	}
	c := newCluster(f, trainJob(3, 3), sigGroup(2), newWorkload(template("workers", 2)))
	c.informers.Start(f.Context().Done())
	cache.WaitForCacheSync(f.Context().Done(), c.HasSynced)
	f.Fuzz(func(t *testing.T, input string, states uint64) {
		var pods []*v1.Pod
		for keys := range strings.SplitSeq(input, "\n\n") {
			p := pod()
			p.Name, p.UID, p.Annotations = fmt.Sprint("p", len(pods)), types.UID(fmt.Sprint(len(pods))), map[string]string{}
			for line := range strings.SplitSeq(keys, "\n") {
				key, value, _ := strings.Cut(line, "=")
				if key, isLabel := strings.CutPrefix(key, "+"); isLabel {
					label(key, value)(p)
				} else {
					p.Annotations[key] = value
				}
			}
			if states&1 == 1 {
				ofTrain(p)
			}
			switch states >> 1 & 7 {
			case 1:
				boundAt(epoch)(p)
			case 2:
				boundAt(epoch)(p)
				p.Status.Phase = v1.PodSucceeded
			case 3:
				deleting(p)
			case 4:
				p.Spec.SchedulingGates = []v1.PodSchedulingGate{{}}
			case 5:
				p.Spec.SchedulerName = "another"
			}
			pods, states = append(pods, p), states>>4
		}
		checkGangs(t, indexPods(c, pods))
	})
}

// checkGangs asserts what the rest of Muster relies on, whatever the input.
func checkGangs(t *testing.T, gangs map[gang.ID]*gangindex.Gang) {
	t.Helper()
	for id, g := range gangs {
		if id.Namespace != namespace {
			t.Errorf("gang %s is in namespace %q", id, id.Namespace)
		}
		tally := g.Tally()
		for _, wait := range []gang.Wait{tally.Wait, tally.Stranded} {
			if message := wait.MemberMessage(tally.Declaration); len(message) > gang.MaxMessageLength || !utf8.ValidString(message) {
				t.Errorf("a message has %d bytes, or is not UTF-8: %.200q", len(message), message)
			}
		}
		if tally.Wait.IsZero() && !tally.HasMinimum && tally.Goal == nil {
			t.Errorf("gang %s neither starts nor says why", id)
		}
		if tally.Wait.Reason == gang.MembersMissing && tally.Need > gang.MaxMinimum {
			t.Errorf("gang %s waits for %d more pods, which it may not have", id, tally.Need)
		}
		if tally.Goal == nil {
			continue
		}
		members := tally.Goal.AllMembers()
		if tally.Need < 1 || tally.Need > len(members) || !tally.Completes(members) {
			t.Errorf("gang %s needs %d of %d members, or all of them do not complete it", id, tally.Need, len(members))
		}
		for _, m := range g.Members() {
			if m.State == gang.Pending {
				checkDeclaration(t, m.Declaration)
			}
		}
		if tally.Declaration.Room != nil {
			checkPlaceholders(t, g.Pending()[0], tally.Declaration.Room)
		}
	}
}

// checkDeclaration is for a member of a gang that goes on to be planned.
func checkDeclaration(t *testing.T, d gang.Declaration) {
	t.Helper()
	if d.Min < gang.All || d.Min > gang.MaxMinimum || d.MinParts > gang.MaxGroups || len(d.Roles) > gang.MaxRoles || d.AtMost < 0 {
		t.Errorf("a gang is planned with %+v", d)
	}
	for _, role := range d.Roles {
		if role.Min < 0 || role.Min > gang.MaxMinimum || utf8.RuneCountInString(role.Name) > gang.MaxValueLength {
			t.Errorf("a gang is planned with the role %.300q of %d pods", role.Name, role.Min)
		}
	}
	for _, rev := range d.Revisions() {
		if rev.Namespace != namespace {
			t.Errorf("a gang rests on %+v", rev)
		}
	}
}

func checkPlaceholders(t *testing.T, driver *v1.Pod, room v1.ResourceList) {
	t.Helper()
	owed := placeholder.Remainder(room, []*v1.Pod{driver})
	pods := placeholder.For(driver, owed)
	if left := placeholder.Remainder(owed, pods); len(left) > 0 {
		t.Errorf("%d stand-ins for %s leave out %s", len(pods), gang.DescribeResources(owed), gang.DescribeResources(left))
	}
}
