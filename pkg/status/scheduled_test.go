package status

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/events"
)

func TestScheduledEventsWaitForAQuietPeriodButNotForEver(t *testing.T) {
	const pods = 50
	for name, tc := range map[string]struct {
		// burst is how long the bindings go on, and flush when the process is told to end.
		burst, flush, written time.Duration
	}{
		"a short burst":     {burst: time.Second, written: time.Second},
		"endless bindings":  {burst: time.Minute, written: maxDeferral},
		"the process's end": {burst: time.Minute, flush: 2 * time.Second, written: 2 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client, quiet, failed := fake.NewSimpleClientset(), &QuietPeriod{}, false
				client.PrependReactor("create", "events", func(clienttesting.Action) (bool, runtime.Object, error) {
					first := !failed
					failed = true
					return first, nil, errors.New("not now")
				})
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				scheduled := NewScheduledEvents(client, quiet)
				scheduled.Run(ctx)
				quiet.Busy()
				go func() {
					for end := time.Now().Add(tc.burst); time.Now().Before(end) && ctx.Err() == nil; time.Sleep(time.Millisecond) {
						quiet.Busy()
					}
				}()
				for i := range pods {
					pod := &v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: fmt.Sprint("p", i)}}
					scheduled.Recorder("muster", &events.FakeRecorder{}).Eventf(pod, nil, v1.EventTypeNormal, "Scheduled", "Binding", "bound")
				}
				if tc.flush > 0 {
					time.AfterFunc(tc.flush, func() { scheduled.Flush(ctx) })
				}

				const margin = 200 * time.Millisecond
				time.Sleep(tc.written - margin)
				if n := len(client.Actions()); n > 0 {
					t.Errorf("%d Events were written during the burst", n)
				}
				time.Sleep(2 * margin)
				if written, _ := client.EventsV1().Events("a").List(ctx, metav1.ListOptions{}); len(written.Items) != pods {
					t.Errorf("%d Events were written, want %d", len(written.Items), pods)
				}
				cancel()
				time.Sleep(margin)
			})
		})
	}
}
