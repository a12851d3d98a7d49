# Needed only to add and remove owner references.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kube-app-manager-adoption
rules:
  # This is as good as cluster-admin. With --allowed-kinds, list just those here.
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kube-app-manager-adoption
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: kube-app-manager-adoption
subjects:
  - kind: ServiceAccount
    name: kube-app-manager
    namespace: application-system
