package app

import (
	"context"
	"fmt"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/discovery"
	"k8s.io/component-base/featuregate"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/features"
)

// setOwnGates turns off what Muster cannot work with, and what it is better without.
func setOwnGates(logger klog.Logger) error {
	gate := utilfeature.DefaultMutableFeatureGate
	settings := map[string]bool{}

	// GenericWorkload would take grouped pods through the scheduler's own cycle,
	// past Muster. Coordinated election always competes for kube-scheduler's lease.
	// Preemption for a resize puts bound pods in the queue, where Muster takes every pod for a pending one.
	unwanted := []featuregate.Feature{features.GenericWorkload, features.CoordinatedLeaderElection, features.InPlacePodVerticalScalingSchedulerPreemption}
	for i := 0; i < len(unwanted); i++ {
		if gate.Enabled(unwanted[i]) {
			logger.Info("Turning off a feature gate that Muster cannot run with", "gate", unwanted[i])
			settings[string(unwanted[i])] = false
		}
		for dependent, dependencies := range gate.Dependencies() {
			if slices.Contains(dependencies, unwanted[i]) && !slices.Contains(unwanted, dependent) {
				unwanted = append(unwanted, dependent)
			}
		}
	}

	// This one costs a status write for each member, to announce a wait of milliseconds.
	if !gate.ExplicitlySet(features.NominatedNodeNameForExpectation) {
		settings[string(features.NominatedNodeNameForExpectation)] = false
	}
	return gate.SetFromMap(settings)
}

// setGatesFromDiscovery turns off what an older API server does not serve. The
// scheduler would wait for ever for such an informer to sync.
func setGatesFromDiscovery(ctx context.Context, client discovery.DiscoveryInterface) error {
	served, err := client.ServerResourcesForGroupVersion(resourcev1.SchemeGroupVersion.String())
	if err != nil {
		return fmt.Errorf("discovering %s, which Kubernetes serves since 1.34: %w", resourcev1.SchemeGroupVersion, err)
	}
	if slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == "devicetaintrules" }) {
		return nil
	}
	klog.FromContext(ctx).Info("Turning off a feature gate whose API is not served", "gate", features.DRADeviceTaintRules)
	return utilfeature.DefaultMutableFeatureGate.SetFromMap(map[string]bool{string(features.DRADeviceTaintRules): false})
}
