package cli

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"muster.dev/muster/internal/cli/readonly"
	"muster.dev/muster/internal/cli/snapshot"
)

// completionTimeout bounds how long a completion blocks the shell.
const completionTimeout = 5 * time.Second

func completeWith(choices func(*cobra.Command) ([]string, error)) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		cmd.SetContext(ctx)
		all, _ := choices(cmd) // A shell has no place for an error.
		slices.Sort(all)
		matching := slices.DeleteFunc(slices.Compact(all), func(choice string) bool { return !strings.HasPrefix(choice, typed) })
		return matching, cobra.ShellCompDirectiveNoFileComp
	}
}

func complete(cmd *cobra.Command, flag string, choices func(*cobra.Command) ([]string, error)) {
	utilruntime.Must(cmd.RegisterFlagCompletionFunc(flag, completeWith(choices)))
}

func (s *common) completeGlobalFlags(root *cobra.Command) {
	complete(root, "context", func(*cobra.Command) ([]string, error) {
		config, err := s.kube.ToRawKubeConfigLoader().RawConfig()
		return slices.Collect(maps.Keys(config.Contexts)), err
	})
	complete(root, "namespace", func(cmd *cobra.Command) (names []string, err error) {
		client, err := s.client()
		if err != nil {
			return nil, err
		}
		namespaces, err := client.CoreV1().Namespaces().List(cmd.Context(), metav1.ListOptions{})
		if err != nil {
			return nil, err
		}
		for i := range namespaces.Items {
			names = append(names, namespaces.Items[i].Name)
		}
		return names, nil
	})
}

// completeGang offers the names of gangs, and after a slash those with their kinds, and pods.
func (s *common) completeGang(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	return completeWith(func(cmd *cobra.Command) (names []string, err error) {
		namespace, err := s.namespace()
		if err != nil {
			return nil, err
		}
		cluster, err := s.open(cmd.Context(), readonly.Options{Namespace: namespace, Narrow: true})
		if err != nil {
			return nil, err
		}
		for _, g := range cluster.GangSet(cluster.Pods()).Gangs {
			if !strings.Contains(typed, "/") {
				names = append(names, g.ShortName())
				continue
			}
			names = append(names, snapshot.Mention(g.ID, namespace))
			for _, pod := range g.Pods {
				names = append(names, "pod/"+pod.Name)
			}
		}
		return names, nil
	})(cmd, args, typed)
}
