package fieldtype

import (
	"reflect"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	"sigs.k8s.io/yaml"
)

func TestEachWrongValueIsNamedWithWhatItsFieldTakes(t *testing.T) {
	const container = "{spec: {template: {spec: {containers: [{name: a}, "
	for document, want := range map[string]string{
		`{kind: Job, metadata: {labels: {size: "4"}}, spec: {parallelism: 4, suspend: null}, unknown: 1}`: "",

		"{kind: 1}":                       "kind: invalid value 1: it must be a string, so put it in quotes",
		"{metadata: {labels: {size: 4}}}": "metadata.labels[size]: invalid value 4: it must be a string, so put it in quotes",
		"{metadata: {name: no}}":          "metadata.name: invalid value false: it must be a string, so put it in quotes (YAML reads on, off, yes and no as true and false)",
		"{metadata: {labels: [a]}}":       `metadata.labels: invalid value ["a"]: it must be a map of keys and values`,
		`{spec: {parallelism: "4", suspend: "true"}}`: `spec.parallelism: invalid value "4": it must be a whole number of at most 32 bits, without quotes
spec.suspend: invalid value "true": it must be true or false, without quotes`,

		container + "{args: sleep}]}}}}": `spec.template.spec.containers[1].args: invalid value "sleep": it must be a list`,
		container + "{resources: {limits: {memory: 4GB}}}]}}}}": `spec.template.spec.containers[1].resources.limits[memory]: invalid quantity "4GB": ` +
			"it must be a number, with or without a suffix, such as 2, 500m or 4Gi",
	} {
		var value any
		if err := yaml.Unmarshal([]byte(document), &value); err != nil {
			t.Fatal(err)
		}
		got := ""
		if err := (Checker{}).Check(nil, value, reflect.TypeFor[*batchv1.Job]()); err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s:\n got %s\nwant %s", document, got, want)
		}
	}
}
