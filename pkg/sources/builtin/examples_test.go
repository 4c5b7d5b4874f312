package builtin

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"muster.dev/muster/internal/gangindex"
	"muster.dev/muster/pkg/gang"
)

// example is the objects and pods of one gang that can start, until a test corrupts them.
type example []map[string]any

// examples returns the names of the examples, of which each way of declaring a gang has one.
func examples() []string {
	files, _ := filepath.Glob("testdata/examples/*.yaml") // The pattern is valid.
	for i, file := range files {
		files[i] = strings.TrimSuffix(filepath.Base(file), ".yaml")
	}
	return files
}

func load(t *testing.T, name string) (s example) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", "examples", name+".yaml"))
	must(t, err)
	text, err = yaml.YAMLToJSON(text)
	must(t, err)
	must(t, utiljson.Unmarshal(text, &s))
	return s
}

// field is a value in an example. Its path is like "Job/spec/parallelism", with nothing for an index.
type field struct {
	path  string
	value any
	set   func(any)
}

// fields returns every value but those that the API server itself validates.
func (s example) fields() (all []field) {
	var walk func(f field)
	walk = func(f field) {
		switch _, path, _ := strings.Cut(f.path, "/"); path {
		case "apiVersion", "kind", "metadata/name", "spec/containers":
			return
		case "", "metadata":
		default:
			all = append(all, f)
		}
		switch value := f.value.(type) {
		case map[string]any:
			for _, key := range slices.Sorted(maps.Keys(value)) {
				walk(field{f.path + "/" + key, value[key], func(v any) { value[key] = v }})
			}
		case []any:
			for i := range value {
				walk(field{f.path, value[i], func(v any) { value[i] = v }})
			}
		}
	}
	for _, o := range s {
		walk(field{path: o["kind"].(string), value: o})
	}
	return all
}

// resolveGangs shows an example to every source, and returns the gangs of its pods. An
// object of a built-in kind that does not decode is left out, as the API server would refuse it.
func (s example) resolveGangs(t *testing.T, podsIn string) map[gang.ID]*gangindex.Gang {
	gangs := map[gang.ID]*gangindex.Gang{}
	synctest.Test(t, func(t *testing.T) {
		var given objects
		var pods []*v1.Pod
		for _, content := range s {
			u := &unstructured.Unstructured{Object: content}
			if u.SetUID(types.UID(u.GetName())); u.GetKind() != "PriorityClass" {
				u.SetNamespace(namespace)
			}
			text, err := json.Marshal(content)
			must(t, err)
			switch {
			case watched[u.GetAPIVersion()] != nil:
				given = append(given, u)
			case u.GetKind() == "Pod":
				if p := pod(); utiljson.Unmarshal(text, p) == nil {
					p.Namespace, pods = podsIn, append(pods, p)
				}
			default:
				if typed, _, err := scheme.Codecs.UniversalDeserializer().Decode(text, nil, nil); err == nil {
					given = append(given, typed.(object))
				}
			}
		}
		gangs = indexPods(start(t, given...), pods)
	})
	return gangs
}

func indexPods(c *cluster, pods []*v1.Pod) map[gang.ID]*gangindex.Gang {
	r, gangs := gangindex.New(c.Resolve, noopListener{}), map[gang.ID]*gangindex.Gang{}
	for _, p := range pods {
		r.Put(p)
		if id, member := r.GangOf(p.UID); member {
			gangs[id] = r.Gang(id)
		}
	}
	return gangs
}

type noopListener struct{}

func (noopListener) Changed(gang.ID)   {}
func (noopListener) Touched(gang.ID)   {}
func (noopListener) Ungrouped(*v1.Pod) {}

func TestEveryExampleIsOneGangThatCanStart(t *testing.T) {
	for _, name := range examples() {
		t.Run(name, func(t *testing.T) {
			gangs := load(t, name).resolveGangs(t, namespace)
			if len(gangs) != 1 {
				t.Errorf("there are %d gangs", len(gangs))
			}
			for id, g := range gangs {
				if tally := g.Tally(); tally.Goal == nil {
					t.Errorf("gang %s waits: %s", id, tally.Wait.Cause)
				}
			}
		})
	}
}

// The pods have the names and UIDs of the objects right, but are in another namespace.
func TestNoSourceLooksIntoAnotherNamespace(t *testing.T) {
	for _, name := range examples() {
		t.Run(name, func(t *testing.T) {
			s := load(t, name)
			alone := slices.DeleteFunc(load(t, name), func(o map[string]any) bool { return o["kind"] != "Pod" })
			gangs, want := s.resolveGangs(t, "other"), alone.resolveGangs(t, "other")
			if len(gangs) == 0 || len(gangs) != len(want) {
				t.Fatalf("there are %d gangs, and without the objects %d", len(gangs), len(want))
			}
			for id, g := range gangs {
				if id.Namespace != "other" || want[id] == nil || g.Tally().Wait != want[id].Tally().Wait {
					t.Errorf("the objects of another namespace make a difference to %#v: %+v", id, g.Tally().Wait)
				}
			}
		})
	}
}
