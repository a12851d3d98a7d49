apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kube-app-manager-status
rules:
  # An Application can name any kind. With --allowed-kinds, list just those here.
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [list, watch]
  - apiGroups: [app.k8s.io]
    resources: [applications]
    verbs: [get, list, watch]
  - apiGroups: [app.k8s.io]
    resources: [applications/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kube-app-manager-status
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: kube-app-manager-status
subjects:
  - kind: ServiceAccount
    name: kube-app-manager
    namespace: application-system
