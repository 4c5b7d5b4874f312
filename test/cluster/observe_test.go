package cluster

import "testing"

func TestSelectorMatchesByNameAndTheLabelsThatItGives(t *testing.T) {
	const metrics = `# HELP gangs The number of gangs.
gangs{phase="queued",reason="",state="waiting"} 1
gangs{phase="reserved",reason="No room",state="waiting"} 2
gangs{phase="running",reason="",state="running"} 4
gangs{old_state="waiting"} 8
gangs_total 16
`
	for selector, want := range map[string]float64{
		`gangs`:                            15,
		`gangs{state="waiting"}`:           3,
		`gangs{state="waiting",reason=""}`: 1,
		`gangs{reason="No room"}`:          2,
		`gangs{state="partial"}`:           0,
		`gangs_total`:                      16,
	} {
		if got, err := sumSamples(metrics, selector); got != want || err != nil {
			t.Errorf("%s = %v (%v), want %v", selector, got, err, want)
		}
	}
}
