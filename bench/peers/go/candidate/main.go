// A controller-runtime manager that campaigns for a Lease. It prints the JSON string "started", and
// then "reconciled" for each reconcile of a ConfigMap in the Lease's namespace.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(args []string) error {
	if len(args) != 4 || args[0] == "" || (args[3] != "default" && args[3] != "tuned") {
		return errors.New("usage: KUBECONFIG NAMESPACE LEASE default|tuned")
	}
	kubeconfig, namespace, lease, tuned := args[0], args[1], args[2], args[3] == "tuned"
	ctrllog.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())

	file, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: kubeconfig}).Load()
	if err != nil {
		return err
	}
	config, err := clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig()
	if err != nil {
		return err
	}
	candidate, err := manager.New(config, manager.Options{
		Cache:                         cache.Options{DefaultNamespaces: map[string]cache.Config{namespace: {}}},
		Metrics:                       metrics.Options{BindAddress: "0"},
		LeaderElection:                true,
		LeaderElectionID:              lease,
		LeaderElectionNamespace:       namespace,
		LeaderElectionReleaseOnCancel: tuned,
	})
	if err != nil {
		return err
	}
	maps, err := controller.New("maps", candidate, controller.Options{Reconciler: reconcile.Func(announce), EnableWarmup: &tuned})
	if err != nil {
		return err
	}
	changes := source.Kind(candidate.GetCache(), &corev1.ConfigMap{}, &handler.TypedEnqueueRequestForObject[*corev1.ConfigMap]{})
	if err := maps.Watch(changes); err != nil {
		return err
	}
	stopping := signals.SetupSignalHandler()
	fmt.Println(`"started"`)
	return candidate.Start(stopping)
}

func announce(context.Context, reconcile.Request) (reconcile.Result, error) {
	_, err := fmt.Println(`"reconciled"`)
	return reconcile.Result{}, err
}
