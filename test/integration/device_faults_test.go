package integration

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	"muster.dev/muster/test/cluster"
)

// The write that allocates a device takes effect, but Muster learns of that neither from the reply nor from its watch.
func TestDeviceWhoseAllocationIsInDoubtIsNotGivenTwice(t *testing.T) {
	f := newFixture(t)
	f.deviceNodes(1, 1)
	watch, lost := f.gate(), make(chan struct{})
	lose := sync.OnceFunc(func() { close(lost) })
	f.intercept(func(w http.ResponseWriter, r *http.Request, apiServer http.Handler) {
		switch {
		case r.URL.Path == "/apis/resource.k8s.io/v1/resourceclaims" && cluster.IsWatch(r):
			apiServer.ServeHTTP(delayedWriter{w, watch}, r)
		case strings.HasSuffix(r.URL.Path, "/resourceclaims/first/status"):
			defer lose()
			cluster.LoseReply(w, r, apiServer)
		default:
			apiServer.ServeHTTP(w, r)
		}
	})
	first, other := f.deviceClaim("first"), f.deviceClaim("other")
	f.startMuster()
	f.syncWithMuster()
	watch.close()
	f.pods("first", 1, first)
	<-lost
	f.pods("other", 1, other).waits(1, "Unschedulable", "cannot allocate all claims")
	f.allocated(1)
	watch.open()
}
