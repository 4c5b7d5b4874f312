//go:build ecosystem

package integration

import (
	"strings"
	"testing"

	"muster.dev/muster/test/cluster"
)

// These tests run the real controllers of other projects, with their
// webhooks, and have simulated kubelets. They share control planes, and so run
// one after the other.

// An ecosystem is a control plane with controllers. The first test that needs
// it starts it, and it ends with this process.
type ecosystem struct {
	controllers []cluster.Controller
	plane       *controlPlane
	processes   []*cluster.Process
}

func ecosystemOf(controllers ...cluster.Controller) *ecosystem {
	return &ecosystem{controllers: controllers}
}

// up returns the control plane, with the controllers running.
func (e *ecosystem) up(t *testing.T) *controlPlane {
	t.Helper()
	if e.plane == nil {
		e.start(t)
	}
	t.Cleanup(func() {
		if !t.Failed() {
			return
		}
		for _, process := range e.processes {
			lines := strings.Split(process.Log(), "\n")
			t.Logf("A controller's log ends:\n%s", strings.Join(lines[max(0, len(lines)-15):], "\n"))
		}
	})
	return e.plane
}

func (e *ecosystem) start(t *testing.T) {
	t.Helper()
	c := startPlane(t, cluster.Options{Version: version, Kubelets: true})
	for _, controller := range e.controllers {
		process, err := c.StartController(t.Context(), controller)
		if err != nil {
			c.Stop()
			t.Fatal(err)
		}
		e.processes = append(e.processes, process)
	}
	e.plane = c
}

// once is up for an ecosystem that ends with its one test.
func (e *ecosystem) once(t *testing.T) *controlPlane {
	t.Helper()
	plane := e.up(t)
	t.Cleanup(plane.Stop)
	return plane
}

// await waits until an object meets a condition of "kubectl wait".
func (f *fixture) await(object, condition string) {
	f.t.Helper()
	f.kubectl("wait", object, "--for="+condition, "--timeout="+waitTimeout.String())
}
