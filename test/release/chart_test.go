package release

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"
)

const (
	chart      = "../../manifests/chart"
	valuesFile = "testdata/values.yaml"
)

type schema struct{ Properties map[string]schema }

func (s schema) paths(prefix string) facts {
	paths := facts{}
	for name, property := range s.Properties {
		paths = paths.Insert(prefix + name).Union(property.paths(prefix + name + "."))
	}
	return paths
}

func readYAML(t *testing.T, path string) (values map[string]any) {
	t.Helper()
	must(t, yaml.Unmarshal(read(t, path), &values))
	return values
}

func TestChartKeepsItsValues(t *testing.T) {
	var root schema
	must(t, json.Unmarshal(read(t, chart+"/values.schema.json"), &root))
	keeps(t, "chart-values.txt", root.paths(""))
	keeps(t, "chart-defaults.txt", flatten(t, "Values", readYAML(t, chart+"/values.yaml")))
	setsAll(t, valuesFile, readYAML(t, valuesFile), released(t, "chart-values.txt", root.paths("")))
}

// A rendering is what a chart makes of some values.
type rendering struct {
	facts, kinds facts
	config       string
}

// helm returns the path of the program. Go keeps it in its cache.
func helm(t *testing.T) string {
	t.Helper()
	cmd := exec.Command("go", "tool", "-C", "../../tools/helm", "-n", "helm")
	cmd.Env = append(cmd.Environ(), "CGO_ENABLED=0", "GOWORK=off")
	return strings.TrimSpace(string(output(t, cmd)))
}

func output(t *testing.T, cmd *exec.Cmd) []byte {
	t.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return stdout
}

func render(t *testing.T, helm, chart string, args ...string) rendering {
	t.Helper()
	cmd := exec.Command(helm, append([]string{"template", "muster", chart, "--namespace=scheduling", "--kube-version=1.37.0"}, args...)...)
	cmd.Env = []string{"HOME=" + t.TempDir()} // None of the user's settings.
	r := rendering{facts: facts{}, kinds: facts{}}
	for decoder := utilyaml.NewYAMLToJSONDecoder(bytes.NewReader(output(t, cmd))); ; {
		var object unstructured.Unstructured
		err := decoder.Decode(&object.Object)
		if errors.Is(err, io.EOF) {
			return r
		}
		must(t, err)
		if object.Object == nil {
			continue
		}
		key := object.GetKind() + " " + object.GetName()
		if config, found, _ := unstructured.NestedString(object.Object, "data", "config.yaml"); found {
			var parsed any
			must(t, yaml.Unmarshal([]byte(config), &parsed))
			r.config = config
			maps.Copy(r.facts, flatten(t, key+": config.yaml", parsed))
		}
		// These change between releases, whatever the values are.
		for _, path := range [][]string{
			{"data"}, {"spec", "groups"}, {"metadata", "labels", "helm.sh/chart"}, {"spec", "template", "metadata", "annotations", "checksum/config"},
		} {
			unstructured.RemoveNestedField(object.Object, path...)
		}
		r.kinds.Insert(object.GetKind())
		maps.Copy(r.facts, flatten(t, key+": ", object.Object))
	}
}

func TestChartValuesKeepTheirMeaning(t *testing.T) {
	helm := helm(t)
	defaults, custom := render(t, helm, chart), render(t, helm, chart, "--values="+valuesFile)
	// A digest hides the tag.
	tagged := render(t, helm, chart, "--values="+valuesFile, "--set=image.digest=")

	t.Run("effects", func(t *testing.T) {
		present := custom.facts.Union(tagged.facts)
		for _, fact := range released(t, "chart-effects.txt", present.Difference(defaults.facts)) {
			if !present.Has(fact) {
				t.Errorf("%s gave this in a release, and no longer does:\n%s", valuesFile, fact)
			}
		}
	})

	t.Run("the scheduler takes the configuration", func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "config.yaml")
		must(t, os.WriteFile(path, []byte(custom.config), 0o600))
		if got, want := loaded(t, path), loaded(t, configFile); !got.Equal(want) {
			t.Errorf("%s and %s give different MusterArgs: %q", valuesFile, configFile, got.SymmetricDifference(want).UnsortedList())
		}
	})

	t.Run("an installer needs no new rights", func(t *testing.T) {
		kinds := released(t, "chart-default-kinds.txt", defaults.kinds)
		for kind := range defaults.kinds {
			if !slices.Contains(kinds, kind) {
				t.Errorf("by default the chart now has a %s, which a release's installer may not be allowed to create", kind)
			}
		}
	})

	// "helm upgrade --reuse-values" gives the templates none of the values that are new.
	t.Run("no new value is needed", func(t *testing.T) {
		bare := filepath.Join(t.TempDir(), "chart")
		must(t, os.CopyFS(bare, os.DirFS(chart)))
		must(t, os.WriteFile(filepath.Join(bare, "values.yaml"), read(t, valuesFile), 0o600))
		render(t, helm, bare)
	})
}
