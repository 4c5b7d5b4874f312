package integration

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"muster.dev/muster/test/cluster"
)

// BenchmarkRecovery times how long a gang that is half bound stays so, from a
// fault that ends the refusal of its bindings. All settings are the defaults.
func BenchmarkRecovery(b *testing.B) {
	for _, fault := range []struct {
		name    string
		standby bool
		inject  func(f *fixture, leader *cluster.Process, allow func())
	}{
		{"refusal ends", false, func(_ *fixture, _ *cluster.Process, allow func()) { allow() }},
		{"leader is stopped", true, func(_ *fixture, leader *cluster.Process, allow func()) { go leader.Stop(); allow() }},
		{"leader is killed", true, func(_ *fixture, leader *cluster.Process, allow func()) { leader.Kill(); allow() }},
		{"leader is frozen", true, func(_ *fixture, leader *cluster.Process, allow func()) { leader.Suspend(); allow() }},
		{"only replica is killed", false, func(f *fixture, leader *cluster.Process, allow func()) { leader.Kill(); allow(); f.startMuster() }},
		{"killed without a lease", false, func(f *fixture, leader *cluster.Process, allow func()) {
			leader.Kill()
			allow()
			f.startMuster("--leader-elect=false")
		}},
		{"API server is killed", true, func(f *fixture, _ *cluster.Process, allow func()) {
			f.restartAPIServer()
			allow()
		}},
	} {
		b.Run(fault.name, func(b *testing.B) {
			f := newFixture(b, privatePlane(b, cluster.Options{NoControllers: true}))
			f.flags = append(f.flags, "--leader-elect=true")
			var allowed atomic.Bool
			f.intercept(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
				if strings.HasSuffix(r.URL.Path, "1/binding") && !allowed.Load() {
					cluster.Refuse(http.StatusBadRequest)(w, r, apiServer)
					return
				}
				apiServer.ServeHTTP(w, r)
			})
			f.nodes(10, "cpu=10")
			leader := f.startMuster()
			train := f.gang("train", 100)
			train.waitsPartlyBound(90, 10, "BindingFailed")
			if fault.standby {
				f.startMuster()
			}
			began := time.Now()
			fault.inject(f, leader, func() { allowed.Store(true) })
			train.runs(100)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(time.Since(began).Seconds(), "s")
		})
	}
}
