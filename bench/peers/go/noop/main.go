// A controller of Secrets whose reconciles do nothing but ask to run again. It does not even read
// the Secret, which the Rust controllers are handed.
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

func main() {
	if len(os.Args) < 2 || os.Args[1] == "" {
		log.Fatal("usage: KUBECONFIG")
	}
	ctrl.SetLogger(logr.Discard())
	config, err := clientcmd.BuildConfigFromFlags("", os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	mgr, err := ctrl.NewManager(config, ctrl.Options{Metrics: metrics.Options{BindAddress: "0"}})
	if err != nil {
		log.Fatal(err)
	}
	var runs atomic.Uint64
	err = ctrl.NewControllerManagedBy(mgr).
		For(&corev1.Secret{}).
		WithOptions(controller.Options{MaxConcurrentReconciles: 8}).
		Complete(reconcile.Func(func(context.Context, ctrl.Request) (ctrl.Result, error) {
			runs.Add(1)
			return ctrl.Result{RequeueAfter: time.Nanosecond}, nil
		}))
	if err != nil {
		log.Fatal(err)
	}
	go func() { log.Fatal(mgr.Start(context.Background())) }()
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		fmt.Println(runs.Load())
	}
}
