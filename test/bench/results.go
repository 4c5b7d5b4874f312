package main

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"runtime"
)

// results hold all that the tables and the chart are drawn from.
type results struct {
	Machine string       `json:"machine"`
	Runs    int          `json:"runs"`
	Scale   float64      `json:"scale"`
	Loads   []loadResult `json:"loads"`
}

type loadResult struct {
	load
	Samples map[contestant][]sample `json:"samples"`
}

// A sample is the outcome of one trial. A figure that does not apply is 0.
type sample struct {
	Bound           int `json:"bound"`
	ScheduledEvents int `json:"scheduledEvents,omitempty"`

	// Seconds run from the start of the scheduler's process to a burst's last binding, and FirstBindingSeconds to its first.
	Seconds             float64 `json:"seconds,omitempty"`
	FirstBindingSeconds float64 `json:"firstBindingSeconds,omitempty"`
	// The start times in a backlog: the slowest small gang's, and that of the gang that finally fits.
	// In a turnover, the second is that of the slowest gang.
	SmallGangSeconds   float64 `json:"smallGangSeconds,omitempty"`
	WaitingGangSeconds float64 `json:"waitingGangSeconds,omitempty"`
	// UrgentPodSeconds is the longest wait in a stall.
	UrgentPodSeconds float64 `json:"urgentPodSeconds,omitempty"`
	// TurnoverCPUSeconds leave out what it took to turn all gangs down at first.
	TurnoverCPUSeconds float64 `json:"turnoverCPUSeconds,omitempty"`

	// These cover the scheduler's whole life. BusySeconds end with its last write.
	BusySeconds     float64 `json:"busySeconds,omitempty"`
	CPUSeconds      float64 `json:"cpuSeconds,omitempty"`
	PeakMemoryBytes int64   `json:"peakMemoryBytes,omitempty"`
	Writes          writes  `json:"writes,omitempty"`
}

func (r results) save(path string) error {
	data, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return writeIfAsked(path, string(data)+"\n")
}

func readResults(path string) (r results, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return r, err
	}
	if err := json.Unmarshal(data, &r); err != nil {
		return r, fmt.Errorf("%s: %w", path, err)
	}
	if len(r.Loads) == 0 {
		return r, fmt.Errorf("%s holds no results", path)
	}
	return r, nil
}

func describeMachine() string {
	description := fmt.Sprintf("%s/%s, %d cores", runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	info, _ := os.ReadFile("/proc/cpuinfo") // Only Linux has it, and the model is optional.
	if model := regexp.MustCompile(`model name\s*: (.+)`).FindSubmatch(info); model != nil {
		description += " of " + string(model[1])
	}
	return description
}
