package dryrun

import (
	"cmp"
	"context"
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"muster.dev/muster/internal/devices"
)

// pretence is how the dry run has changed the cluster. No claim shows that, so each plan is told.
type pretence struct {
	gone   sets.Set[types.UID]
	placed []*v1.Pod
	// copies are nodes that do not exist, with the name of the one that each is like.
	copies map[*v1.Node]string
	// vacancies counts the reservations that have ended with a start, and that no other gang has taken over.
	vacancies int
}

func (s *Scheduler) amendDevices(view *devices.View) {
	for node, like := range s.copies {
		view.AddCopy(node, like)
	}
	if len(s.gone) > 0 {
		s.usersOf(view).LeaveOut(s.gone)
	}
	for _, pod := range s.placed {
		node, err := s.nodes.Get(pod.Spec.NodeName)
		if demand := s.devices.Demand(pod, devices.NamedBy(pod)); demand != nil && err == nil && !s.gone.Has(pod.UID) {
			_ = view.Place(demand, node.Node()) // It was planned there.
		}
	}
}

func (s *Scheduler) usersOf(view *devices.View) *devices.Users {
	return view.Users(s.Nodes(), s.cluster.Informers.Core().V1().Pods().Lister(), nil)
}

// templates lists them when the first is needed.
func (s *Scheduler) templates(ctx context.Context) devices.Templates {
	list := sync.OnceValues(func() (*resourcev1.ResourceClaimTemplateList, error) {
		return s.cluster.Client.ResourceV1().ResourceClaimTemplates(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	})
	return func(namespace, name string) (*resourcev1.ResourceClaimTemplate, error) {
		all, err := list()
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(all.Items, func(t resourcev1.ResourceClaimTemplate) bool { return t.Namespace == namespace && t.Name == name }); i >= 0 {
			return &all.Items[i], nil
		}
		return nil, s.cluster.Lens.Unreadable()[resourcev1.Resource("resourceclaimtemplates")].Err
	}
}

// Requests returns a pod's requests, with the devices that it claims under the names of their classes.
func (s *Scheduler) Requests(pod *v1.Pod) v1.ResourceList {
	return devices.Requests(pod, s.devices.Demand(pod, nil))
}

// Devices counts DRA devices by their class.
type Devices struct {
	*devices.Inventory
	// Classes has the selection of each, by its name.
	Classes map[string]*devices.Selection
	view    *devices.View
	users   *devices.Users
}

// Devices returns them as they are allocated now.
func (s *Scheduler) Devices(ctx context.Context) (*Devices, error) {
	view, err := s.devices.NewView(ctx)
	if err != nil {
		return nil, err
	}
	return &Devices{s.devices, s.devices.Classes(), view, s.usersOf(view)}, nil
}

// class returns the one with a name, or the one that backs an extended resource of that name, or nil.
func (d *Devices) class(name v1.ResourceName) *devices.Selection {
	return d.Classes[cmp.Or(d.ClassOf(name), string(name))]
}

// On returns the devices of a class on a node. Those that can be shared among claims are not counted.
func (d *Devices) On(node *v1.Node, class v1.ResourceName) devices.Usage {
	if selection := d.class(class); selection != nil {
		if usage := d.view.Usage(selection, node); usage.Total != devices.Uncountable {
			return usage
		}
	}
	return devices.Usage{}
}

// Of returns how many devices of a class a pod has on a node or, if it has none, wants.
func (d *Devices) Of(pod *v1.Pod, node *v1.Node, class v1.ResourceName) (count int64) {
	selection := d.class(class)
	if has := d.users.Frees(pod.UID, selection, node); has > 0 {
		return has
	}
	for _, wanted := range d.Demand(pod, nil).Counts() {
		if wanted.Class == selection.Class {
			count = max(count, wanted.Devices)
		}
	}
	return count
}
