# All that the manager of manager.yaml needs.
apiVersion: v1
kind: Namespace
metadata:
  name: examples
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: examples, namespace: examples}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: examples, namespace: examples}
rules:
  # What it manages. A finalizer takes get and patch; an ownerReference, the last rule.
  - {apiGroups: [podvisor.example], resources: [banners, rotas], verbs: [get, list, watch, patch]}
  - {apiGroups: [podvisor.example], resources: [banners/status, rotas/status], verbs: [get, patch]}
  - {apiGroups: [podvisor.example], resources: [rotas/finalizers], verbs: [update]}
  # What it owns.
  - {apiGroups: [podvisor.example], resources: [banners], verbs: [create, delete]}
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, create, patch, delete]}
  # Events, the webhook's certificate, and the election.
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [rota-webhook], verbs: [list, watch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: examples, namespace: examples}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: examples}
subjects:
  - {kind: ServiceAccount, name: examples, namespace: examples}
