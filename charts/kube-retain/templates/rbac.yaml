{{- $name := include "kube-retain.name" . }}
{{- $managesCertificates := eq .Values.certificates.source "self" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "kube-retain.metadata" (dict "root" .) | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "kube-retain.metadata" (dict "root" . "clusterScoped" true) | nindent 2 }}
rules:
  - apiGroups: [kube-retain.dev]
    resources: [retentionpolicies, retentionholds]
    verbs: [list, watch]
  - apiGroups: [kube-retain.dev]
    resources: [retentionpolicies/status, retentionholds/status]
    verbs: [patch]
  - apiGroups: [kube-retain.dev]
    resources: [retentionreports]
    verbs: [list, watch, create, update, delete]
  - apiGroups: [admissionregistration.k8s.io]
    resourceNames: [{{ $name }}]
    resources: [mutatingwebhookconfigurations{{ if $managesCertificates }}, validatingwebhookconfigurations{{ end }}]
    verbs: [list, watch, patch]
  # A count that the hub raises reaches a held workload this way.
  - apiGroups: ["*"]
    resources: ["*/scale"]
    verbs: [patch]
  {{- if .Values.retainAutoscaled }}
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list, watch]
  - apiGroups: [keda.sh]
    resources: [scaledobjects]
    verbs: [list, watch]
  {{- end }}
  {{- if .Values.events }}
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "kube-retain.metadata" (dict "root" . "clusterScoped" true) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
---
# Bind this for those on call. It is not aggregated into `edit`, because a hold overrules the hub.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "kube-retain.metadata" (dict "root" . "suffix" "-hold" "clusterScoped" true) | nindent 2 }}
rules:
  - apiGroups: [kube-retain.dev]
    resources: [retentionholds]
    verbs: [get, list, watch, create, update, patch, delete]
  # `kube-retain hold` checks that the webhook is sent the object's kind.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [{{ $name }}]
    verbs: [get]
{{- $secrets := compact (list (ternary (print $name "-tls") "" $managesCertificates) (ternary (print $name "-baseline-key") "" .Values.baseline)) }}
{{- if $secrets }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "kube-retain.metadata" (dict "root" .) | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: {{ toJson $secrets }}
    # With a name, create allows only a server-side apply of that Secret.
    verbs: [get, list, watch, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "kube-retain.metadata" (dict "root" .) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
