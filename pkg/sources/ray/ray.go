// Package ray reads gangs from RayClusters, and from the RayJobs that make them.
package ray

import (
	"context"
	"math"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources"
)

const (
	groupKey  = "ray.io/group"
	headGroup = "headgroup"
)

var version = schema.GroupVersion{Group: "ray.io", Version: "v1"}

type cluster struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Suspend     bool `json:"suspend"`
		Autoscaling bool `json:"enableInTreeAutoscaling"`
		Head        struct {
			Template sources.PodTemplate `json:"template"`
		} `json:"headGroupSpec"`
		Groups []workerGroup `json:"workerGroupSpecs"`
	} `json:"spec"`
}

type workerGroup struct {
	Name     string              `json:"groupName"`
	Suspend  bool                `json:"suspend"`
	Replicas int32               `json:"replicas"`
	Min      int32               `json:"minReplicas"`
	Max      *int32              `json:"maxReplicas"`
	Hosts    *int32              `json:"numOfHosts"`
	Template sources.PodTemplate `json:"template"`
}

func (g *workerGroup) size() int {
	return sources.Pods(max(g.Min, min(g.Replicas, ptr.Deref(g.Max, math.MaxInt32))), ptr.Deref(g.Hosts, 1))
}

func (c *cluster) roles() []sources.Role {
	roles := []sources.Role{{Name: headGroup, Min: 1, Size: 1}}
	for _, g := range c.Spec.Groups {
		if g.Suspend {
			continue
		}
		size := g.size()
		role := sources.Role{Name: g.Name, Min: size, Size: size}
		if c.Spec.Autoscaling {
			role.Min = sources.Pods(g.Min, ptr.Deref(g.Hosts, 1))
		}
		roles = append(roles, role)
	}
	return roles
}

// Validate implements watch.Validator.
func (c *cluster) Validate() error {
	return sources.CheckRoles(c.roles(), func(role sources.Role) string { return role.Name })
}

func (c *cluster) Describe() sources.Owner {
	size := 0
	for _, role := range c.roles() {
		size += role.Size
	}
	return sources.Owner{Headcount: gang.Replicas{Full: size, Now: size}, Suspended: c.Spec.Suspend}
}

type clusterSource struct {
	sources.Custom[cluster, *cluster]
}

// NewCluster is a sources.Factory.
func NewCluster(ctx context.Context, env sources.Env) (sources.Source, error) {
	return clusterSource{sources.NewCustom[cluster](ctx, env, version.WithKind("RayCluster"), "rayclusters")}, nil
}

func (clusterSource) Declare(q *sources.Query) sources.Answer {
	switch owner, c := sources.OwnerOf[*cluster](q); {
	case owner == nil:
		return sources.Pass()
	case owner != q.Owner:
		return sources.Outside() // The Job that cleans up after the cluster.
	default:
		return q.Infer(sources.Stage{Gang: gang.ID{Ref: owner.Ref}, Roles: c.roles(), Role: q.Pod.Labels[groupKey]})
	}
}

type jobSource struct {
	sources.Custom[sources.MetadataOnly, *sources.MetadataOnly]
}

// NewJob is a sources.Factory. A RayJob's gang is that of its RayCluster.
func NewJob(ctx context.Context, env sources.Env) (sources.Source, error) {
	return jobSource{sources.NewCustom[sources.MetadataOnly](ctx, env, version.WithKind("RayJob"), "rayjobs")}, nil
}

// Declare leaves out the submitter, which is made once the cluster is ready.
func (s jobSource) Declare(q *sources.Query) sources.Answer {
	if q.Owner != nil && q.Owner.Kind == "Job" && q.Owner.Above != nil && sources.Is(q.Owner.Above.Ref, s.Kind) {
		return sources.Outside()
	}
	return sources.Pass()
}

// NewService is a sources.Factory. A RayService's gangs are those of its RayClusters.
func NewService(ctx context.Context, env sources.Env) (sources.Source, error) {
	s := sources.NewCustom[sources.MetadataOnly](ctx, env, version.WithKind("RayService"), "rayservices")
	s.Optional = true
	return s, nil
}
