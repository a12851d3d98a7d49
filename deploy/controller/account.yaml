apiVersion: v1
kind: Namespace
metadata:
  name: application-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: kube-app-manager
  namespace: application-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kube-app-manager-lock
  namespace: application-system
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [controller-leader-election-helper]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kube-app-manager-lock
  namespace: application-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: kube-app-manager-lock
subjects:
  - kind: ServiceAccount
    name: kube-app-manager
    namespace: application-system
