package watch

import "k8s.io/apimachinery/pkg/types"

// AllControlledBy returns the usable objects that have the given controller, in no order, and the key
// under which a change to any of them is reported.
func (r *Resource[T]) AllControlledBy(namespace string, controller types.UID) (key Key, objects []*T) {
	r.want()
	key = r.Key(namespace, string(controller))
	s := r.state.Load()
	if s == nil || s.err != nil {
		return key, nil
	}
	found, _ := s.store.ByIndex(byController, key.String()) // The index exists.
	for _, item := range found {
		if e := item.(*entry[T]); e.err == nil {
			objects = append(objects, e.object)
		}
	}
	return key, objects
}
