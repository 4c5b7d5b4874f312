// Training-operator runs the controllers and webhooks of Kubeflow's training-operator for the test cluster.
// That project's own main listens on every address, and reads its certificate from a fixed path.
package main

import (
	"errors"
	"flag"
	"log"
	"net/http"

	kubeflowv1 "github.com/kubeflow/training-operator/pkg/apis/kubeflow.org/v1"
	"github.com/kubeflow/training-operator/pkg/config"
	controllers "github.com/kubeflow/training-operator/pkg/controller.v1"
	"github.com/kubeflow/training-operator/pkg/controller.v1/common"
	"github.com/kubeflow/training-operator/pkg/webhooks"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

func main() {
	var listener webhook.Options
	flag.StringVar(&listener.Host, "host", "127.0.0.1", "the address of the webhooks and of /readyz")
	flag.IntVar(&listener.Port, "port", 0, "their port")
	flag.StringVar(&listener.CertDir, "cert-dir", "", "the directory with tls.crt and tls.key")
	flag.Parse() // controller-runtime adds --kubeconfig.
	if err := run(webhook.NewServer(listener)); err != nil {
		log.Fatal(err)
	}
}

func run(server webhook.Server) error {
	ctrl.SetLogger(klog.Background())
	config.Config.PyTorchInitContainerImage = config.PyTorchInitContainerImageDefault
	config.Config.PyTorchInitContainerMaxTries = config.PyTorchInitContainerMaxTriesDefault
	config.Config.MPIKubectlDeliveryImage = config.MPIKubectlDeliveryImageDefault
	if err := kubeflowv1.AddToScheme(scheme.Scheme); err != nil {
		return err
	}
	manager, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{WebhookServer: server, Metrics: metrics.Options{BindAddress: "0"}})
	if err != nil {
		return err
	}
	for kind, addController := range controllers.SupportedSchemeReconciler {
		const workers = 1
		if err := errors.Join(addController(manager, common.GenNonGangSchedulerSetupFunc(), workers), webhooks.SupportedSchemeWebhook[kind](manager)); err != nil {
			return err
		}
	}
	server.Register("/readyz", http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	return manager.Start(ctrl.SetupSignalHandler())
}
