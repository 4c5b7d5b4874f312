package app

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/utils/ptr"

	argsv1 "muster.dev/muster/pkg/apis/config/v1"
	"muster.dev/muster/pkg/plugins/muster"
	"muster.dev/muster/pkg/plugins/packing"
)

// arrangeProfiles makes "Muster under multiPoint" all that a profile needs, and
// returns the names of the profiles that have it.
func arrangeProfiles(cfg *configv1.KubeSchedulerConfiguration) (sets.Set[string], error) {
	for i, extender := range cfg.Extenders {
		if extender.BindVerb != "" {
			return nil, fmt.Errorf("extenders[%d] binds pods, and would bind a member before its gang is ready; remove its bindVerb", i)
		}
	}
	if len(cfg.Profiles) == 0 {
		cfg.Profiles = []configv1.KubeSchedulerProfile{{Plugins: &configv1.Plugins{
			MultiPoint: configv1.PluginSet{Enabled: []configv1.Plugin{{Name: muster.Name}}},
		}}}
	}
	if len(cfg.Profiles) == 1 && cfg.Profiles[0].SchedulerName == nil {
		// The stock default would compete for the pods of the cluster's own scheduler.
		cfg.Profiles[0].SchedulerName = new(DefaultName)
	}

	schedulerNames := sets.New[string]()
	for i := range cfg.Profiles {
		profile := &cfg.Profiles[i]
		if profile.Plugins == nil {
			profile.Plugins = &configv1.Plugins{}
		}
		name := ptr.Deref(profile.SchedulerName, "")
		if err := arrangePlugins(profile.Plugins); err != nil {
			return nil, fmt.Errorf("profile %q: %w", name, err)
		}
		if lists(profile.Plugins.MultiPoint.Enabled, muster.Name) {
			schedulerNames.Insert(name)
			addScores(profile.Plugins)
			replacePreemption(profile.Plugins)
		}
	}
	if schedulerNames.Len() == 0 {
		return nil, fmt.Errorf("no profile enables %[1]s; add `- name: %[1]s` under plugins.multiPoint.enabled", muster.Name)
	}
	return schedulerNames, nil
}

func arrangePlugins(plugins *configv1.Plugins) error {
	enabled := lists(plugins.MultiPoint.Enabled, muster.Name)

	// All profiles of a process share one queue, and so one way to sort it.
	for _, plugin := range plugins.QueueSort.Enabled {
		if plugin.Name != muster.Name && plugin.Name != names.PrioritySort {
			return fmt.Errorf("%s sorts the queue; remove %s from plugins.queueSort", muster.Name, plugin.Name)
		}
	}
	if lists(plugins.QueueSort.Disabled, muster.Name) {
		return fmt.Errorf("%s sorts the queue; remove it from plugins.queueSort.disabled", muster.Name)
	}
	plugins.QueueSort = configv1.PluginSet{Enabled: []configv1.Plugin{{Name: muster.Name}}, Disabled: []configv1.Plugin{{Name: "*"}}}

	for _, point := range []struct {
		name string
		set  *configv1.PluginSet
		// first is set where multiPoint's place, the last, will not do.
		first bool
	}{
		{"preEnqueue", &plugins.PreEnqueue, false},
		{"preFilter", &plugins.PreFilter, true},
		{"filter", &plugins.Filter, false},
		{"postFilter", &plugins.PostFilter, true},
		{"permit", &plugins.Permit, false},
		{"bind", &plugins.Bind, true},
		{"postBind", &plugins.PostBind, false},
	} {
		set := point.set
		switch {
		case !enabled && lists(set.Enabled, muster.Name):
			return fmt.Errorf("%s works only as a whole; move it from plugins.%s to plugins.multiPoint", muster.Name, point.name)
		case !enabled:
		case lists(set.Disabled, muster.Name):
			return fmt.Errorf("%s works only as a whole; remove it from plugins.%s.disabled", muster.Name, point.name)
		case point.first || lists(set.Disabled, "*"):
			others := slices.DeleteFunc(set.Enabled, func(p configv1.Plugin) bool { return p.Name == muster.Name })
			set.Enabled = append([]configv1.Plugin{{Name: muster.Name}}, others...)
		}
	}
	return nil
}

// replacePreemption turns the stock plugin off, which knows neither gangs nor holds.
func replacePreemption(plugins *configv1.Plugins) {
	for _, set := range []*configv1.PluginSet{&plugins.MultiPoint, &plugins.PreEnqueue, &plugins.PostFilter} {
		set.Enabled = slices.DeleteFunc(set.Enabled, func(p configv1.Plugin) bool { return p.Name == names.DefaultPreemption })
	}
	if all := &plugins.MultiPoint; !lists(all.Disabled, names.DefaultPreemption) {
		all.Disabled = append(all.Disabled, configv1.Plugin{Name: names.DefaultPreemption})
	}
}

// addScores gives Muster's score its weight, and packs accelerators unless the profile says otherwise.
func addScores(plugins *configv1.Plugins) {
	all := &plugins.MultiPoint
	if !lists(all.Enabled, packing.Name) && !lists(all.Disabled, packing.Name) && !lists(all.Disabled, "*") {
		all.Enabled = append(all.Enabled, configv1.Plugin{Name: packing.Name})
	}
	for i, plugin := range all.Enabled {
		if weight, ours := defaultWeights[plugin.Name]; ours && plugin.Weight == nil {
			all.Enabled[i].Weight = &weight
		}
	}
}

var defaultWeights = map[string]int32{muster.Name: muster.DefaultWeight, packing.Name: packing.DefaultWeight}

func lists(plugins []configv1.Plugin, name string) bool {
	return slices.ContainsFunc(plugins, func(p configv1.Plugin) bool { return p.Name == name })
}

// shareArgs gives every profile the same MusterArgs, as the scheduler requires
// of the plugin that sorts the queue, and returns them.
func shareArgs(profiles []configv1.KubeSchedulerProfile) (*argsv1.MusterArgs, error) {
	var shared *argsv1.MusterArgs
	for i := range profiles {
		for _, entry := range profiles[i].PluginConfig {
			args, ok := entry.Args.Object.(*argsv1.MusterArgs)
			if !ok && strings.EqualFold(entry.Name, muster.Name) {
				return nil, fmt.Errorf("pluginConfig names %q; write %s", entry.Name, muster.Name)
			}
			if !ok {
				continue
			}
			args.Default()
			args.SetGroupVersionKind(configv1.SchemeGroupVersion.WithKind("MusterArgs"))
			if shared != nil && !equality.Semantic.DeepEqual(shared, args) {
				return nil, errors.New("MusterArgs apply to the whole process, but differ between profiles; give them once")
			}
			shared = args
		}
	}
	if shared == nil {
		return &argsv1.MusterArgs{}, nil
	}
	for i := range profiles {
		others := slices.DeleteFunc(profiles[i].PluginConfig, func(c configv1.PluginConfig) bool { return c.Name == muster.Name })
		profiles[i].PluginConfig = slices.Concat(others, []configv1.PluginConfig{{Name: muster.Name, Args: runtime.RawExtension{Object: shared.DeepCopyObject()}}})
	}
	return shared, nil
}
