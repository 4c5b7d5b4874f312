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
		strike  func(s *story, leader *cluster.Process, relent func())
	}{
		{"refusal ends", false, func(_ *story, _ *cluster.Process, relent func()) { relent() }},
		{"leader is stopped", true, func(_ *story, leader *cluster.Process, relent func()) { go leader.Stop(); relent() }},
		{"leader is killed", true, func(_ *story, leader *cluster.Process, relent func()) { leader.Kill(); relent() }},
		{"leader is frozen", true, func(_ *story, leader *cluster.Process, relent func()) { leader.Suspend(); relent() }},
		{"only replica is killed", false, func(s *story, leader *cluster.Process, relent func()) { leader.Kill(); relent(); s.startMuster() }},
		{"killed without a lease", false, func(s *story, leader *cluster.Process, relent func()) {
			leader.Kill()
			relent()
			s.startMuster("--leader-elect=false")
		}},
		{"API server is killed", true, func(s *story, _ *cluster.Process, relent func()) {
			s.restartAPIServer()
			relent()
		}},
	} {
		b.Run(fault.name, func(b *testing.B) {
			s := prepare(b, private(b, cluster.Options{NoControllers: true}))
			s.flags = append(s.flags, "--leader-elect=true")
			var relented atomic.Bool
			s.intercept(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
				if strings.HasSuffix(r.URL.Path, "1/binding") && !relented.Load() {
					cluster.Refuse(http.StatusBadRequest)(w, r, apiServer)
					return
				}
				apiServer.ServeHTTP(w, r)
			})
			s.nodes(10, "cpu=10")
			leader := s.startMuster()
			train := s.gang("train", 100)
			train.waitsBeside(90, 10, "BindingFailed")
			if fault.standby {
				s.startMuster()
			}
			began := time.Now()
			fault.strike(s, leader, func() { relented.Store(true) })
			train.runs(100)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(time.Since(began).Seconds(), "s")
		})
	}
}
