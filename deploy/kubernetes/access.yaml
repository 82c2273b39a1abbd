apiVersion: v1
kind: ServiceAccount
metadata:
  name: bridge
---
# `kubectl exec` reads the pod, then enters it: over WebSocket with get, or else over SPDY with create.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: enter-agents
rules:
  - apiGroups: [""]
    resources: [pods]
    resourceNames: [coder-0]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods/exec]
    resourceNames: [coder-0]
    verbs: [create, get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: enter-agents
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: enter-agents}
subjects:
  - {kind: ServiceAccount, name: bridge}
---
# Only the bridge reaches the database, and nothing reaches an agent: exec does not use the pods' network.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: only-the-bridge
spec:
  podSelector:
    matchExpressions:
      - {key: app, operator: NotIn, values: [bridge]}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: {matchLabels: {app: bridge}}
      ports:
        - port: 5432
