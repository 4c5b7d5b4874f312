package release

import (
	"reflect"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	argsv1 "muster.dev/muster/pkg/apis/config/v1"
	"muster.dev/muster/pkg/app"
)

const configFile = "testdata/config.yaml"

func jsonFields(t reflect.Type, prefix string) facts {
	paths := facts{}
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return paths
	}
	for field := range t.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			paths = paths.Insert(prefix + name).Union(jsonFields(field.Type, prefix+name+"."))
		}
	}
	return paths
}

// loaded returns the arguments as the scheduler gets them from a file, or from none.
func loaded(t *testing.T, path string) facts {
	t.Helper()
	rules, err := app.LoadRules(path)
	must(t, err)
	return flatten(t, "MusterArgs", rules.Args)
}

func TestMusterArgsKeepTheirFields(t *testing.T) {
	present := jsonFields(reflect.TypeFor[argsv1.MusterArgs](), "")
	keeps(t, "args-fields.txt", present)

	var file struct {
		Profiles []struct {
			PluginConfig []struct{ Args map[string]any }
		}
	}
	must(t, yaml.Unmarshal(read(t, configFile), &file))
	setsAll(t, configFile, file.Profiles[0].PluginConfig[0].Args, released(t, "args-fields.txt", present))
}

func TestMusterArgsKeepTheirMeaning(t *testing.T) {
	keeps(t, "args-defaults.txt", loaded(t, ""))
	keeps(t, "args-loaded.txt", loaded(t, configFile))
}
