package main

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

type reader struct {
	ctx     context.Context
	cache   cache.Cache
	kind    kind
	indexed bool
}

// prepared runs one read, and shows each object found to visit.
type prepared func(visit func(client.Object)) error

func (r reader) prepare(read read) (prepared, error) {
	if read.Get != nil {
		return r.get(*read.Get), nil
	}
	switch filter := read.List; filter.By {
	case "all":
		return r.all, nil
	case "node":
		// The cache refuses != on fields, so the caller filters the phase.
		return r.pods(isActive, &client.ListOptions{FieldSelector: index("spec.nodeName", filter.Node)}), nil
	case "app":
		options := &client.ListOptions{Namespace: filter.Namespace}
		if r.indexed {
			options.FieldSelector = index("app", filter.App)
		} else {
			options.LabelSelector = labels.SelectorFromSet(labels.Set{"app": filter.App})
		}
		return r.pods(nil, options), nil
	case "teams":
		return r.teams(filter.Teams)
	default:
		return nil, fmt.Errorf("unknown filter %q", filter.By)
	}
}

func (r reader) get(key client.ObjectKey) prepared {
	return func(visit func(client.Object)) error {
		object := r.kind.object()
		err := r.cache.Get(r.ctx, key, object)
		if err == nil {
			visit(object)
		}
		return client.IgnoreNotFound(err)
	}
}

func (r reader) all(visit func(client.Object)) error {
	list := r.kind.list()
	if _, isPods := list.(*corev1.PodList); isPods {
		return r.pods(nil, &client.ListOptions{})(visit)
	}
	if err := r.cache.List(r.ctx, list); err != nil {
		return err
	}
	return meta.EachListItem(list, func(object runtime.Object) error {
		visit(object.(client.Object))
		return nil
	})
}

func (r reader) teams(teams [2]string) (prepared, error) {
	if !r.indexed {
		selector, err := labels.Parse(fmt.Sprintf("team in (%s,%s),tier!=web", teams[0], teams[1]))
		return r.pods(nil, &client.ListOptions{LabelSelector: selector}), err
	}
	// An index answers only equality, so a set takes one list for each member.
	notWeb, err := labels.Parse("tier!=web")
	return r.pods(nil,
		&client.ListOptions{FieldSelector: index("team", teams[0]), LabelSelector: notWeb},
		&client.ListOptions{FieldSelector: index("team", teams[1]), LabelSelector: notWeb},
	), err
}

func (r reader) pods(keep func(*corev1.Pod) bool, lists ...*client.ListOptions) prepared {
	return func(visit func(client.Object)) error {
		for _, options := range lists {
			var pods corev1.PodList
			if err := r.cache.List(r.ctx, &pods, options); err != nil {
				return err
			}
			for i := range pods.Items {
				if pod := &pods.Items[i]; keep == nil || keep(pod) {
					visit(pod)
				}
			}
		}
		return nil
	}
}

func index(name, value string) fields.Selector { return fields.OneTermEqualSelector(name, value) }

func isActive(pod *corev1.Pod) bool {
	return pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed
}
