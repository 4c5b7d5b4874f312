package manual

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"sigs.k8s.io/yaml"

	"muster.dev/muster/internal/usage"
	argsv1 "muster.dev/muster/pkg/apis/config/v1"
	"muster.dev/muster/pkg/apis/config/validation"
	"muster.dev/muster/pkg/cli"
	"muster.dev/muster/pkg/gang"
)

// The metrics are held against a running scheduler, in test/integration.

var code = regexp.MustCompile("`([^`]+)`")

// rows returns the other cells of the table rows below a heading, by each name that their first cell has as code.
func rows(t *testing.T, path, title string) map[string][]string {
	t.Helper()
	found, inSection := map[string][]string{}, false
	for _, line := range readPage(t, path).prose() {
		if strings.HasPrefix(line, "## ") {
			inSection = line == "## "+title
		}
		if cells := strings.Split(line, " | "); inSection && strings.HasPrefix(line, "| `") {
			for _, name := range code.FindAllStringSubmatch(cells[0], -1) {
				found[name[1]] = cells[1:]
			}
		}
	}
	return found
}

// expectRows checks that a section has a row for each name, and for no other.
func expectRows(t *testing.T, path, title string, names []string) map[string][]string {
	t.Helper()
	found := rows(t, path, title)
	want, got := sets.New(names...), sets.KeySet(found)
	if !want.Equal(got) {
		t.Errorf("%q in %s lacks rows for %q, and has rows for the unknown %q", title, path, sets.List(want.Difference(got)), sets.List(got.Difference(want)))
	}
	return found
}

// leaves adds each field of a struct, by its path in JSON.
func leaves(into map[string]reflect.Value, prefix string, value reflect.Value) {
	for field, child := range value.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch child = reflect.Indirect(child); {
		case name == "":
		case child.Kind() == reflect.Struct && child.Type() != reflect.TypeFor[metav1.Duration]():
			leaves(into, prefix+name+".", child)
		default:
			into[prefix+name] = child
		}
	}
}

func TestEachArgIsListedWithItsDefaultAndItsChoices(t *testing.T) {
	args, defaults := &argsv1.MusterArgs{}, map[string]reflect.Value{}
	args.Default()
	leaves(defaults, "", reflect.ValueOf(*args))
	for path, cells := range expectRows(t, "docs/reference/configuration.md", "MusterArgs", slices.Collect(maps.Keys(defaults))) {
		value, known := defaults[path]
		if !known || value.Kind() == reflect.Slice {
			continue
		}
		shown, want := strings.Trim(cells[0], "`"), fmt.Sprint(value)
		if duration, ok := reflect.TypeAssert[metav1.Duration](value); ok {
			if parsed, err := time.ParseDuration(shown); err == nil {
				shown = parsed.String()
			}
			want = duration.Duration.String()
		}
		if shown != want {
			t.Errorf("the default of %s is %s, and not %s", path, want, shown)
		}
		for _, choice := range validation.Choices(path) {
			if !strings.Contains(strings.Join(cells, " "), "`"+choice+"`") {
				t.Errorf("the row of %s does not name the value %s", path, choice)
			}
		}
	}
}

func TestEachKeyIsListed(t *testing.T) {
	expectRows(t, "docs/reference/keys.md", "Keys that Muster reads", append([]string{usage.KeyShare}, gang.Keys...))
}

// constants returns the values that a pattern finds in the code.
func constants(t *testing.T, pattern string) (values []string) {
	t.Helper()
	declaration := regexp.MustCompile(pattern)
	for _, path := range files(t, ".go", "pkg", "internal") {
		for _, match := range declaration.FindAllStringSubmatch(read(t, path), -1) {
			if !strings.HasSuffix(path, "_test.go") {
				values = append(values, match[1])
			}
		}
	}
	return values
}

func TestEachReasonIsListed(t *testing.T) {
	const path = "docs/reference/reasons.md"
	expectRows(t, path, "Why a gang waits", constants(t, `\w+ +Reason = "(\w+)"`))
	expectRows(t, path, "Events", constants(t, `\b(?:Reason[A-Z]\w*|EventReason) += "(\w+)"`))
}

func TestEachValueOfTheChartIsListed(t *testing.T) {
	var values map[string]json.RawMessage
	must(t, yaml.Unmarshal([]byte(read(t, "manifests/chart/values.yaml")), &values))
	expectRows(t, "docs/reference/configuration.md", "Chart values", slices.Collect(maps.Keys(values)))
}

func TestEachCommandIsListedWithItsFlags(t *testing.T) {
	help := func(command ...string) string {
		streams, _, out, _ := genericiooptions.NewTestIOStreams()
		cli.Run(t.Context(), slices.Concat([]string{"kubectl-muster"}, command, []string{"--help"}), streams)
		return out.String()
	}
	reference := read(t, "docs/reference/kubectl.md")
	kubectls := sets.New("help", "completion", "version", "--help", "--output", "--template", "--allow-missing-template-keys")
	commands := regexp.MustCompile(`(?m)^  ([a-z]+)  +[A-Z]`).FindAllStringSubmatch(help(), -1)
	if len(commands) == 0 {
		t.Fatal("the help lists no command")
	}
	for _, command := range commands {
		if kubectls.Has(command[1]) {
			continue
		}
		_, section, _ := strings.Cut(reference, "\n## "+command[1]+"\n")
		section, _, _ = strings.Cut(section, "\n## ")
		own, _, _ := strings.Cut(help(command[1]), "Global Flags:")
		for _, flag := range regexp.MustCompile(`(?m)^ +(?:-\w, )?(--[a-z-]+)`).FindAllStringSubmatch(own, -1) {
			if !kubectls.Has(flag[1]) && !strings.Contains(section, flag[1]) {
				t.Errorf("the section on %s does not name %s", command[1], flag[1])
			}
		}
	}
}
