package contract

import (
	"reflect"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/backend/queue"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

// Muster's wrappers embed these interfaces, so a new method compiles and goes past them.
func TestWrappedInterfacesHaveTheSameMethods(t *testing.T) {
	for _, wrapped := range []struct {
		list   string
		iface  reflect.Type
		advice string
	}{
		{"queue.txt", reflect.TypeFor[queue.SchedulingQueue](), `Muster keeps a gang's waiting members outside the queue. If a new method adds, moves, removes or
returns pods, it would miss those, or let one in too early: override it in the wrapper.`},
		{"cache.txt", reflect.TypeFor[cache.Cache](), `Muster must hear of a pod that takes or frees room before the cache changes. If a new method adds,
assumes, forgets or removes pods, override it in the wrapper.`},
		{"framework.txt", reflect.TypeFor[framework.Framework](), `Muster wraps PreBind and the Event recorder, and its what-if calls the Run methods itself. If a new method
is another way to prepare or bind a pod, override it in the wrapper. If it is a new extension point that
can refuse or score a node, pkg/whatif must run it too.`},
	} {
		t.Run(wrapped.iface.Name(), func(t *testing.T) {
			methods := sets.New[string]()
			for method := range wrapped.iface.Methods() {
				methods.Insert(method.Name + strings.TrimPrefix(method.Type.String(), "func"))
			}
			golden(t, wrapped.list, methods, wrapped.advice+"\nEngine.Attach in pkg/plugins/muster installs the wrappers.")
		})
	}
}
