package sources

import (
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"muster.dev/muster/pkg/gang"
)

type keys = map[string]string

func TestValue(t *testing.T) {
	ring, star := keys{"muster.dev/gang": "ring"}, keys{"muster.dev/gang": "star"}
	for name, tc := range map[string]struct {
		labels, annotations, ownerLabels, ownerAnnotations keys
		want, err                                          string
	}{
		"not set":                       {labels: keys{"example.com/gang": "ring", "muster.dev/min-count": "2"}},
		"a label":                       {labels: ring, want: "ring"},
		"an annotation":                 {annotations: ring, want: "ring"},
		"the owner's label":             {ownerLabels: ring, want: "ring"},
		"the owner's annotation":        {ownerAnnotations: ring, want: "ring"},
		"the pod overrules its owner":   {annotations: ring, ownerLabels: star, want: "ring"},
		"said twice alike":              {labels: ring, annotations: ring, want: "ring"},
		"capitals and stray spaces":     {annotations: keys{"Muster.dev/Gang": " Ring\n"}, want: "Ring"},
		"said twice differently":        {labels: star, annotations: ring, err: `muster.dev/gang is both "ring" and "star"`},
		"empty is not the same as none": {labels: keys{"muster.dev/gang": ""}, ownerLabels: ring, err: `muster.dev/gang is ""; it must have 1 to 253 characters`},
		"as long as an object's name":   {annotations: keys{"muster.dev/gang": strings.Repeat("x", 253)}, want: strings.Repeat("x", 253)},
		"too long to quote in full":     {annotations: keys{"muster.dev/gang": strings.Repeat("x", 254)}, err: `"` + strings.Repeat("x", 63) + `"; it must have 1 to 253`},
	} {
		t.Run(name, func(t *testing.T) {
			q := Query{
				Pod:   &v1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: tc.labels, Annotations: tc.annotations}},
				Owner: &Owner{Object: &metav1.ObjectMeta{Labels: tc.ownerLabels, Annotations: tc.ownerAnnotations}},
			}
			got, err := q.Value(gang.KeyGang)
			if got != tc.want || (err != nil) != (tc.err != "") || err != nil && !strings.Contains(err.Error(), tc.err) {
				t.Errorf("got %q, error %v; want %q, error %q", got, err, tc.want, tc.err)
			}
		})
	}
}

func TestMinCount(t *testing.T) {
	read := func(value string, owner *Owner) (gang.Minimum, error) {
		q := Query{Pod: &v1.Pod{ObjectMeta: metav1.ObjectMeta{Annotations: keys{gang.KeyMinCount: value}}}, Owner: owner}
		return q.MinCount()
	}
	job := &Owner{Object: &metav1.ObjectMeta{}}
	for value, want := range map[string]gang.Minimum{"1": 1, "010": 10, "100000": 100_000, "all": gang.All, "All": gang.All} {
		if got, err := read(value, job); got != want || err != nil {
			t.Errorf("%q: got %v, error %v; want %v", value, got, err, want)
		}
	}
	// Without an owner, nothing says how many "all" are.
	for value, owner := range map[string]*Owner{"0": job, "-1": job, "100001": job, "2.5": job, "four": job, "4294967298": job, "all": nil} {
		want := `muster.dev/min-count is "` + value + `"; it must be a whole number from 1 to 100000`
		if got, err := read(value, owner); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, error %v; want error %q", value, got, err, want)
		}
	}
}
