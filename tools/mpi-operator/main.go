// Mpi-operator runs the controller of Kubeflow's mpi-operator for the test cluster.
// That project's own main listens on port 8080 of every address.
package main

import (
	"context"
	"flag"
	"log"
	"net"
	"net/http"
	"path/filepath"

	"github.com/kubeflow/mpi-operator/cmd/mpi-operator/app/options"
	"github.com/kubeflow/mpi-operator/pkg/client/clientset/versioned"
	mpischeme "github.com/kubeflow/mpi-operator/pkg/client/clientset/versioned/scheme"
	"github.com/kubeflow/mpi-operator/pkg/client/informers/externalversions"
	"github.com/kubeflow/mpi-operator/pkg/controller"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/clientcmd"
)

func main() {
	kubeconfig := flag.String("kubeconfig", "", "the cluster's kubeconfig")
	host := flag.String("host", "127.0.0.1", "the address of /readyz")
	port := flag.String("port", "0", "its port")
	certDir := flag.String("cert-dir", "", "the directory with tls.crt and tls.key")
	flag.Parse()

	go func() {
		ready := http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
		log.Fatal(http.ListenAndServeTLS(net.JoinHostPort(*host, *port), filepath.Join(*certDir, "tls.crt"), filepath.Join(*certDir, "tls.key"), ready))
	}()
	if err := run(context.Background(), *kubeconfig); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, kubeconfig string) error {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return err
	}
	config.QPS = -1 // No limit.
	if err := mpischeme.AddToScheme(scheme.Scheme); err != nil {
		return err
	}
	// The defaults of the operator's flags, under which it makes no PodGroups and needs no clients for them.
	settings := options.NewServerOption()
	settings.AddFlags(flag.NewFlagSet("defaults", flag.PanicOnError))

	client, mpiClient := kubernetes.NewForConfigOrDie(config), versioned.NewForConfigOrDie(config)
	builtin, custom := informers.NewSharedInformerFactory(client, 0), externalversions.NewSharedInformerFactory(mpiClient, 0)
	core := builtin.Core().V1()
	mpiJobs, err := controller.NewMPIJobController(ctx, client, mpiClient, nil, nil, core.ConfigMaps(), core.Secrets(), core.Services(),
		builtin.Batch().V1().Jobs(), core.Pods(), builtin.Scheduling().V1().PriorityClasses(), custom.Kubeflow().V2beta1().MPIJobs(), settings)
	if err != nil {
		return err
	}
	builtin.Start(ctx.Done())
	custom.Start(ctx.Done())
	return mpiJobs.Run(settings.Threadiness, ctx.Done())
}
