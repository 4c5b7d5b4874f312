package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"muster.dev/muster/test/cluster"
)

type contestant string

const (
	stock  contestant = "stock"
	muster contestant = "muster"
	// The baseline is another build of Muster, such as the last release.
	baseline contestant = "baseline"
	// The floor is no scheduler: it shows how fast the API server takes bindings.
	floor contestant = "floor"
)

var contestants = []contestant{stock, muster, baseline, floor}

func parseContestants(list string) ([]contestant, error) {
	var chosen []contestant
	for name := range strings.SplitSeq(list, ",") {
		c := contestant(name)
		if !slices.Contains(contestants, c) {
			return nil, fmt.Errorf("unknown contestant %q: want some of %v", name, contestants)
		}
		if !slices.Contains(chosen, c) {
			chosen = append(chosen, c)
		}
	}
	return chosen, nil
}

func (c contestant) title() string {
	switch c {
	case stock:
		return "kube-scheduler"
	case muster:
		return "Muster"
	case baseline:
		return "the baseline"
	}
	return "bare bindings"
}

func (c contestant) schedulerName() string {
	if c == muster || c == baseline {
		return "muster"
	}
	return corev1.DefaultSchedulerName
}

// stockConfig is kube-scheduler at its fastest. Its default spread constraints
// make it score by topology, and keep it from reusing one pod's scores for the next.
const stockConfig = `apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection:
  kubeconfig: %[1]q
  qps: %[2]d
  burst: %[2]d
profiles:
- pluginConfig:
  - name: PodTopologySpread
    args:
      defaultingType: List
`

// musterOptions are the paths of the baseline's program, and of a configuration to use instead of the built-in profile.
type musterOptions struct {
	baseline, config string
}

// startScheduler runs either scheduler as an administrator, like the floor.
// Under its ServiceAccount, Muster alone would be queued by API Priority and Fairness.
func (c contestant) startScheduler(ctx context.Context, in *cluster.Cluster, o musterOptions) (*cluster.Process, error) {
	const alone = "--leader-elect=false"
	if c == muster || c == baseline {
		flags := []string{alone, fmt.Sprint("--kube-api-qps=", clientLimit), fmt.Sprint("--kube-api-burst=", clientLimit), "--config=" + o.config}
		if c == baseline {
			return in.StartAsAdmin(ctx, o.baseline, flags...)
		}
		return in.StartMusterAsAdmin(ctx, flags...)
	}
	config := filepath.Join(in.Dir, "kube-scheduler.yaml")
	if err := os.WriteFile(config, fmt.Appendf(nil, stockConfig, in.Kubeconfig, clientLimit), 0o600); err != nil {
		return nil, err
	}
	return in.StartStockScheduler(ctx, alone, "--config="+config, "--feature-gates=GenericWorkload=true")
}
