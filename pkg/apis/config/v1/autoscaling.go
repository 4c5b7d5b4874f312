package v1

import (
	"cmp"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"muster.dev/muster/pkg/apis/config"
)

// Autoscaling configures how gangs get nodes from Karpenter or Cluster Autoscaler.
type Autoscaling struct {
	// Mode is Disabled, the default, or Enabled, which needs more rights.
	Mode config.Mode `json:"mode,omitempty"`
	// Timeout is how long a gang waits for its next node before it tries another domain, or gives up. Defaults to 15m.
	Timeout *metav1.Duration `json:"timeout,omitempty"`
	// Namespace is where placeholder pods are created. Defaults to muster-system.
	Namespace string `json:"namespace,omitempty"`
}

func (a *Autoscaling) setDefaults() {
	a.Mode = spelled(cmp.Or(a.Mode, config.Disabled), config.Modes)
	setDefault(&a.Timeout, metav1.Duration{Duration: 15 * time.Minute})
	a.Namespace = cmp.Or(strings.TrimSpace(a.Namespace), "muster-system")
}

func (a *Autoscaling) internal() config.Autoscaling {
	return config.Autoscaling{Mode: a.Mode, Timeout: a.Timeout.Duration, Namespace: a.Namespace}
}

func autoscalingOf(in config.Autoscaling) Autoscaling {
	a := Autoscaling{Mode: in.Mode, Namespace: in.Namespace}
	if in.Timeout != 0 { // A caller that knows nothing of the field leaves it zero.
		a.Timeout = &metav1.Duration{Duration: in.Timeout}
	}
	return a
}
