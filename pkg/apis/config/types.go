// Package config holds the internal form of Muster's plugin arguments.
package config

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// MusterArgs configures the Muster plugin. The versioned type describes the fields.
type MusterArgs struct {
	metav1.TypeMeta

	PermitTimeout   time.Duration
	PrepareTimeout  time.Duration
	BindTimeout     time.Duration
	DriverTimeout   time.Duration
	SearchBudget    int
	DisabledSources []string
}

// DeepCopyObject implements runtime.Object.
func (a *MusterArgs) DeepCopyObject() runtime.Object {
	out := *a
	out.DisabledSources = slices.Clone(a.DisabledSources)
	return &out
}
