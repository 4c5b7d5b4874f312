package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"muster.dev/muster/pkg/app"
)

// The chart and the kustomize base both keep the scheduler's configuration here. Kustomize adds a suffix to the name.
const (
	defaultSchedulerNamespace = "muster-system"
	configMapName             = "muster-scheduler"
	configMapKey              = "config.yaml"
	configMapSelector         = "app.kubernetes.io/name=muster"
)

// rules returns those of --scheduler-config, else those that are installed, else the built-in ones.
func (s *common) rules(ctx context.Context) (app.Rules, error) {
	if s.schedulerConfig != "" {
		return app.LoadRules(s.schedulerConfig)
	}
	client, err := s.client()
	if err != nil {
		return app.Rules{}, err
	}
	installed, err := findConfigMap(ctx, client.CoreV1(), s.schedulerNamespace)
	if err == nil {
		rules, parseErr := app.ParseRules([]byte(installed.Data[configMapKey]))
		if parseErr == nil {
			return rules, nil
		}
		err = fmt.Errorf("ConfigMap %s/%s: %w", installed.Namespace, installed.Name, parseErr)
	}
	s.assumedConfig = fmt.Sprintf("the scheduler's configuration could not be read (%v), so this assumes the defaults", err)
	return app.LoadRules("")
}

func (s *common) noteAssumedConfig() {
	if s.assumedConfig != "" {
		s.notef("%s", s.assumedConfig)
	}
}

// findConfigMap looks in a namespace. If none is given, it looks in the default one, and then takes the only other that has one.
func findConfigMap(ctx context.Context, client corev1client.CoreV1Interface, namespace string) (*v1.ConfigMap, error) {
	api := client.ConfigMaps(namespace)
	if namespace == "" {
		api = client.ConfigMaps(defaultSchedulerNamespace)
	}
	found, err := api.Get(ctx, configMapName, metav1.GetOptions{})
	if !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
		return found, err
	}
	if list, err := api.List(ctx, metav1.ListOptions{LabelSelector: configMapSelector}); err == nil {
		generated := slices.DeleteFunc(list.Items, func(m v1.ConfigMap) bool {
			return !strings.HasPrefix(m.Name, configMapName+"-") || m.Data[configMapKey] == ""
		})
		if len(generated) > 0 {
			return new(slices.MaxFunc(generated, func(a, b v1.ConfigMap) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })), nil
		}
	}
	if namespace == "" {
		switch list, err := client.ConfigMaps(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + configMapName}); {
		case err == nil && len(list.Items) == 1:
			return &list.Items[0], nil
		case err == nil && len(list.Items) > 1:
			return nil, errors.New("several namespaces have one; choose with --scheduler-namespace")
		}
	}
	if apierrors.IsForbidden(err) {
		return nil, errors.New("you may not get ConfigMap " + configMapName)
	}
	return nil, errors.New("there is no ConfigMap " + configMapName)
}
