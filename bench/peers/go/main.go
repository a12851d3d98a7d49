// The controller-runtime contender. bench/README.md describes its settings and the protocol.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
)

type kind struct {
	object func() client.Object
	list   func() client.ObjectList
}

var kinds = map[string]kind{
	"pods":    {func() client.Object { return &corev1.Pod{} }, func() client.ObjectList { return &corev1.PodList{} }},
	"secrets": {func() client.Object { return &corev1.Secret{} }, func() client.ObjectList { return &corev1.SecretList{} }},
	"widgets": {func() client.Object { return &Widget{} }, func() client.ObjectList { return &WidgetList{} }},
}

type setting struct{ tuned, indexed bool }

var settings = map[string]setting{"default": {}, "tuned": {tuned: true}, "indexed": {tuned: true, indexed: true}}

func main() {
	if err := run(context.Background(), os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, args []string) error {
	if len(args) != 3 {
		return errors.New("usage: KUBECONFIG pods|widgets|secrets default|tuned|indexed")
	}
	kind, knownKind := kinds[args[1]]
	setting, knownSetting := settings[args[2]]
	if !knownKind || !knownSetting {
		return fmt.Errorf("unknown kind %q or setting %q", args[1], args[2])
	}
	ctrllog.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())

	objects, err := newCache(args[0], setting)
	if err != nil {
		return err
	}
	informer, err := objects.GetInformer(ctx, kind.object())
	if err != nil {
		return err
	}
	if args[1] == "pods" {
		for name, extract := range podIndexes(setting) {
			if err := objects.IndexField(ctx, kind.object(), name, extract); err != nil {
				return err
			}
		}
	}
	go func() { log.Fatal(objects.Start(ctx)) }()
	<-informer.HasSyncedChecker().Done() // WaitForCacheSync polls, which would add up to 100 ms
	return serve(reader{ctx, objects, kind, setting.indexed})
}

// newCache makes the cache that a manager would, without the cost of the manager's other parts.
func newCache(kubeconfig string, setting setting) (cache.Cache, error) {
	file, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: kubeconfig}).Load()
	if err != nil {
		return nil, err
	}
	config, err := clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig()
	if err != nil {
		return nil, err
	}
	config.QPS = -1                  // as ctrl.GetConfig does
	config.DisableCompression = true // gzip only costs time on loopback

	scheme := runtime.NewScheme()
	addWidgets(scheme)
	if err := corev1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	options := cache.Options{Scheme: scheme}
	if setting.tuned {
		options.DefaultTransform = cache.TransformStripManagedFields()
		options.DefaultUnsafeDisableDeepCopy = new(true)
	}
	return cache.New(config, options)
}

func podIndexes(setting setting) map[string]client.IndexerFunc {
	indexes := map[string]client.IndexerFunc{
		"spec.nodeName": func(o client.Object) []string { return []string{o.(*corev1.Pod).Spec.NodeName} },
	}
	if setting.indexed {
		indexes["status.phase"] = func(o client.Object) []string { return []string{string(o.(*corev1.Pod).Status.Phase)} }
		for _, label := range []string{"app", "team", "tier"} {
			indexes[label] = func(o client.Object) []string { return []string{o.GetLabels()[label]} }
		}
	}
	return indexes
}
