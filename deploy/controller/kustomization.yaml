apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - account.yaml
  - status-rights.yaml
  - adoption-rights.yaml
  - deployment.yaml
images:
  # Build the Dockerfile, push the image, and name it here.
  - name: kube-app-manager
    newName: registry.example.com/kube-app-manager
    newTag: 0.1.0
