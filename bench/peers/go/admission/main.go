// controller-runtime's side of the admission benchmark. peers/admission has the same two webhooks.
package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

type pods struct{}

func (pods) Default(_ context.Context, pod *corev1.Pod) error {
	metav1.SetMetaDataLabel(&pod.ObjectMeta, "example.com/defaulted", "true")
	for at := range pod.Spec.Containers {
		container := &pod.Spec.Containers[at]
		container.Env = append(container.Env, corev1.EnvVar{Name: "CLUSTER", Value: "bench"})
	}
	return nil
}

func (pods) ValidateCreate(_ context.Context, pod *corev1.Pod) (admission.Warnings, error) {
	var problems field.ErrorList
	if _, found := pod.Labels["team"]; !found {
		problems = append(problems, field.Required(field.NewPath("metadata", "labels").Key("team"), "name the owner"))
	}
	for at := range pod.Spec.Containers {
		if strings.HasSuffix(pod.Spec.Containers[at].Image, ":latest") {
			path := field.NewPath("spec", "containers").Index(at).Child("image")
			problems = append(problems, field.Forbidden(path, "pin a version"))
		}
	}
	if len(problems) == 0 {
		return nil, nil
	}
	return nil, apierrors.NewInvalid(schema.GroupKind{Kind: "Pod"}, pod.Name, problems)
}

func (p pods) ValidateUpdate(ctx context.Context, _, pod *corev1.Pod) (admission.Warnings, error) {
	return p.ValidateCreate(ctx, pod)
}

func (pods) ValidateDelete(context.Context, *corev1.Pod) (admission.Warnings, error) {
	return nil, nil
}

func main() {
	if err := run(context.Background(), os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, args []string) error {
	if len(args) != 2 {
		return errors.New("usage: CERT_DIR PORT")
	}
	port, err := strconv.Atoi(args[1])
	if err != nil {
		return err
	}
	ctrllog.SetLogger(logr.Discard())
	scheme := runtime.NewScheme()
	if err := corev1.AddToScheme(scheme); err != nil {
		return err
	}
	// As Kubebuilder's scaffold has it.
	withoutHTTP2 := func(config *tls.Config) { config.NextProtos = []string{"http/1.1"} }
	server := webhook.NewServer(webhook.Options{
		Host: "127.0.0.1", Port: port, CertDir: args[0], TLSOpts: []func(*tls.Config){withoutHTTP2},
	})
	server.Register("/mutate--v1-pod", admission.WithDefaulter[*corev1.Pod](scheme, pods{}))
	server.Register("/validate--v1-pod", admission.WithValidator[*corev1.Pod](scheme, pods{}))
	go func() { log.Fatal(server.Start(ctx)) }()
	for server.StartedChecker()(nil) != nil {
		time.Sleep(10 * time.Millisecond)
	}
	fmt.Println(`"serving"`)
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}
