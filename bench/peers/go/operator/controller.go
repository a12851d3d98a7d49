package main

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
)

const finalizer, secretIndex = "example.com/webapp", "spec.secret"

type reconciler struct {
	client.Client
	recorder events.EventRecorder
}

func (r *reconciler) setup(ctx context.Context, mgr ctrl.Manager) error {
	secretOf := func(app client.Object) []string { return []string{app.(*WebApp).Spec.Secret} }
	if err := mgr.GetFieldIndexer().IndexField(ctx, &WebApp{}, secretIndex, secretOf); err != nil {
		return err
	}
	return ctrl.NewControllerManagedBy(mgr).
		For(&WebApp{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Owns(&corev1.ConfigMap{}).
		Owns(&corev1.Service{}).
		Owns(&appsv1.Deployment{}).
		Watches(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(r.usersOf)).
		WithOptions(controller.Options{MaxConcurrentReconciles: 8}).
		Complete(r)
}

func (r *reconciler) usersOf(ctx context.Context, secret client.Object) (requests []ctrl.Request) {
	var apps WebAppList
	uses := client.MatchingFields{secretIndex: secret.GetName()}
	if err := r.List(ctx, &apps, client.InNamespace(secret.GetNamespace()), uses, client.UnsafeDisableDeepCopy); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "cannot list WebApps")
	}
	for i := range apps.Items {
		requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(&apps.Items[i])})
	}
	return requests
}

func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	app := &WebApp{}
	if err := r.Get(ctx, request.NamespacedName, app); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if !app.DeletionTimestamp.IsZero() {
		if !controllerutil.RemoveFinalizer(app, finalizer) {
			return ctrl.Result{}, nil
		}
		r.recorder.Eventf(app, nil, corev1.EventTypeNormal, "Retired", "Reconcile", "%s", app.Spec.Image)
		return ctrl.Result{}, r.Update(ctx, app)
	}
	if controllerutil.AddFinalizer(app, finalizer) {
		if err := r.Update(ctx, app); err != nil {
			return ctrl.Result{}, err
		}
	}
	reason, err := r.deploy(ctx, app)
	if err != nil {
		return ctrl.Result{}, err
	}
	ready := metav1.Condition{Type: "Ready", Status: metav1.ConditionFalse, Reason: reason, ObservedGeneration: app.Generation}
	if reason == "Available" {
		ready.Status = metav1.ConditionTrue
	}
	if !meta.SetStatusCondition(&app.Status.Conditions, ready) {
		return ctrl.Result{}, nil
	}
	return ctrl.Result{}, r.Status().Update(ctx, app)
}

// deploy returns the reason for the Ready condition.
func (r *reconciler) deploy(ctx context.Context, app *WebApp) (string, error) {
	var secret corev1.Secret
	err := r.Get(ctx, client.ObjectKey{Namespace: app.Namespace, Name: app.Spec.Secret}, &secret, client.UnsafeDisableDeepCopy)
	if apierrors.IsNotFound(err) {
		r.recorder.Eventf(app, nil, corev1.EventTypeWarning, "SecretMissing", "Reconcile", "%s", app.Spec.Secret)
		return "SecretMissing", nil
	} else if err != nil {
		return "", err
	}
	inputs, err := json.Marshal([]any{app.Spec.Settings, secret.Data})
	if err != nil {
		return "", err
	}
	name := metav1.ObjectMeta{Namespace: app.Namespace, Name: app.Name}
	labels := map[string]string{"app": app.Name}

	configMap := &corev1.ConfigMap{ObjectMeta: name}
	if _, err := r.own(ctx, app, configMap, func() { configMap.Data = app.Spec.Settings }); err != nil {
		return "", err
	}
	service := &corev1.Service{ObjectMeta: name}
	if _, err := r.own(ctx, app, service, func() {
		service.Spec.Selector = labels
		service.Spec.Ports = []corev1.ServicePort{{Protocol: corev1.ProtocolTCP, Port: 80, TargetPort: intstr.FromInt32(8080)}}
	}); err != nil {
		return "", err
	}
	deployment := &appsv1.Deployment{ObjectMeta: name}
	// Field by field, so that the server's defaults stay and an unchanged child is not written.
	changed, err := r.own(ctx, app, deployment, func() {
		deployment.Spec.Replicas = new(app.Spec.Replicas)
		deployment.Spec.Selector = &metav1.LabelSelector{MatchLabels: labels}
		pod := &deployment.Spec.Template
		metav1.SetMetaDataLabel(&pod.ObjectMeta, "app", app.Name)
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, "example.com/checksum", fmt.Sprintf("%x", sha256.Sum256(inputs)))
		if len(pod.Spec.Containers) == 0 {
			pod.Spec.Containers = []corev1.Container{{Name: "app"}}
		}
		pod.Spec.Containers[0].Image = app.Spec.Image
		pod.Spec.Containers[0].EnvFrom = []corev1.EnvFromSource{
			{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: app.Name}}},
			{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: app.Spec.Secret}}},
		}
	})
	if err != nil {
		return "", err
	}
	if changed {
		r.recorder.Eventf(app, nil, corev1.EventTypeNormal, "Deployed", "Reconcile", "%s", app.Spec.Image)
	}
	status, wanted := &deployment.Status, app.Spec.Replicas
	if status.ObservedGeneration == deployment.Generation &&
		status.Replicas == wanted && status.UpdatedReplicas == wanted && status.AvailableReplicas == wanted {
		return "Available", nil
	}
	return "RollingOut", nil
}

func (r *reconciler) own(ctx context.Context, app *WebApp, child client.Object, mutate func()) (bool, error) {
	result, err := ctrl.CreateOrUpdate(ctx, r.Client, child, func() error {
		mutate()
		return ctrl.SetControllerReference(app, child, r.Scheme())
	})
	return result != controllerutil.OperationResultNone, err
}
