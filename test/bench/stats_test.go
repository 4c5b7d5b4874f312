package main

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestSpread(t *testing.T) {
	for want, values := range map[string][]float64{
		"7":                      {7},
		"2 (1 to 90)":            {90, 1, 2},
		"2.50 (1 to 10.3)":       {10.26, 2, 1, 3},
		"3,006 (1,000 to 3,007)": {3007, 3006.2, 999.9},
	} {
		if got := spreadOf(values).String(); got != want {
			t.Errorf("%v: got %s, want %s", values, got, want)
		}
	}
}

func TestVerdictsCompareMediansWithTheTargets(t *testing.T) {
	ours := sample{Bound: 30, Seconds: 2, CPUSeconds: 3, PeakMemoryBytes: 125, Writes: writes{"POST pods/binding": 30, "POST events": 50}}
	outlier := sample{Bound: 30, Seconds: 99, CPUSeconds: 0.1, PeakMemoryBytes: 999, Writes: writes{"POST events": 999}}
	r := loadResult{
		load: load{Gangs: 10, Size: 3, Targets: uniformTargets(4)},
		Samples: map[contestant][]sample{
			muster: {ours, outlier, ours},
			stock:  {{Bound: 30, Seconds: 10, CPUSeconds: 10, PeakMemoryBytes: 100}},
			floor:  {{Bound: 30, Seconds: 1}},
		},
	}
	want := []verdict{
		{"Pods a second: at least 4× kube-scheduler", "5.00×", true},
		{"CPU: kube-scheduler needs at least 4× as much", "3.33×", false},
		{"Memory: at most 1.25× kube-scheduler", "1.25×", true},
		{"Writes: at most 2 a pod and 2 a gang (80)", "80", true},
		{"Goal for the time: at most 1.5× bare bindings", "2.00×", false},
	}
	if diff := cmp.Diff(want, r.verdicts(), cmp.AllowUnexported(verdict{})); diff != "" {
		t.Errorf("with all contestants (-want +got):\n%s", diff)
	}

	delete(r.Samples, stock)
	if diff := cmp.Diff(want[3:], r.verdicts(), cmp.AllowUnexported(verdict{})); diff != "" {
		t.Errorf("without the stock scheduler (-want +got):\n%s", diff)
	}
}
