# Apart from the controller: deleting the CRD deletes every Application and all that each owns.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - applications.yaml
