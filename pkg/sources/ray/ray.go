// Package ray reads gangs from RayClusters, and from the RayJobs and RayServices that make them.
package ray

import (
	"context"
	"math"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"muster.dev/muster/pkg/gang"
	"muster.dev/muster/pkg/sources"
)

const (
	groupKey    = "ray.io/group"
	nodeTypeKey = "ray.io/node-type"
	replicaKey  = "ray.io/worker-group-replica-name"
	headGroup   = "headgroup"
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

func (g *workerGroup) hosts() int32 { return ptr.Deref(g.Hosts, 1) }

func (g *workerGroup) size() int {
	return sources.Pods(max(g.Min, min(g.Replicas, ptr.Deref(g.Max, math.MaxInt32))), g.hosts())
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
			role.Min = sources.Pods(g.Min, g.hosts())
		}
		roles = append(roles, role)
	}
	return roles
}

// replica returns the unit of a worker. KubeRay names a replica only if it has several hosts.
func (c *cluster) replica(group, name string) gang.Unit {
	i := slices.IndexFunc(c.Spec.Groups, func(g workerGroup) bool { return g.Name == group })
	if name == "" || i < 0 {
		return gang.Unit{}
	}
	return gang.Unit{Name: name, Size: int(c.Spec.Groups[i].hosts())}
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

// Owner does not lead from the cluster's Job to the cluster. That Job cleans up once the cluster is being
// deleted, and must run although the cluster is suspended, or its own owner is gone.
func (s clusterSource) Owner(q *sources.Query, controller gang.Ref) (*sources.Owner, error) {
	if q.Owner == nil || !sources.Is(controller, s.Kind) {
		return s.Custom.Owner(q, controller)
	}
	if q.Pod.Labels[nodeTypeKey] == "redis-cleanup" {
		// The Job and its pod are made from the head's template, and so have keys that are meant for the cluster.
		q.Owner.Template, q.Owner.Echo = &metav1.ObjectMeta{}, true
	}
	return nil, nil
}

func (s clusterSource) Declare(q *sources.Query) sources.Answer {
	owner, c := sources.OwnerOf[*cluster](q)
	if owner == nil {
		for other := range q.Owners() {
			if sources.Is(sources.ControllerOf(other.Object), s.Kind) {
				return sources.Outside()
			}
		}
		return sources.Pass()
	}
	group := q.Pod.Labels[groupKey]
	stage := sources.Stage{Gang: gang.ID{Ref: owner.Ref}, Roles: c.roles(), Role: group, Unit: c.replica(group, q.Pod.Labels[replicaKey])}
	if jobOwner, j := sources.OwnerOf[*job](q); jobOwner != nil && group == headGroup {
		stage.Expected = j.expected(jobOwner)
	}
	return q.Infer(stage)
}

// NewService is a sources.Factory. A RayService's gangs are those of its RayClusters.
func NewService(ctx context.Context, env sources.Env) (sources.Source, error) {
	s := sources.NewCustom[sources.MetadataOnly](ctx, env, version.WithKind("RayService"), "rayservices")
	s.Optional = true
	return s, nil
}
