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
    resources: [retentionpolicies]
    verbs: [list, watch]
  - apiGroups: [kube-retain.dev]
    resources: [retentionpolicies/status]
    verbs: [patch]
  - apiGroups: [admissionregistration.k8s.io]
    resourceNames: [{{ $name }}]
    {{- if $managesCertificates }}
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [list, watch, patch]
    {{- else }}
    resources: [mutatingwebhookconfigurations]
    verbs: [list, watch]
    {{- end }}
  {{- if .Values.retainAutoscaled }}
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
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
{{- if $managesCertificates }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "kube-retain.metadata" (dict "root" .) | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ include "kube-retain.secret" . }}]
    # With a name, create allows only a server-side apply of this one Secret.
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
