{{- /* What `kube-retain status` and `explain` read, so that a namespace's team gets the same answers as an administrator. */}}
{{- $name := include "kube-retain.name" . }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- $labels := dict "rbac.authorization.k8s.io/aggregate-to-view" "true" }}
  {{- include "kube-retain.metadata" (dict "root" . "suffix" "-view" "labels" $labels "clusterScoped" true) | nindent 2 }}
rules:
  - apiGroups: [kube-retain.dev]
    resources: [retentionreports, retentionholds]
    verbs: [get, list, watch]
{{- if .Values.everyoneReadsRules }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "kube-retain.metadata" (dict "root" . "suffix" "-rules" "clusterScoped" true) | nindent 2 }}
rules:
  - {apiGroups: [kube-retain.dev], resources: [retentionpolicies], verbs: [get, list]}
  - {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], resourceNames: [{{ $name }}], verbs: [get]}
---
# The configuration names the Service. The Deployment has the flags, and the ConfigMap the policies that are chart values.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "kube-retain.metadata" (dict "root" . "suffix" "-rules") | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [services], resourceNames: [{{ $name }}], verbs: [get]}
  - {apiGroups: [apps], resources: [deployments], resourceNames: [{{ $name }}], verbs: [get]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [{{ $name }}-policies], verbs: [get]}
{{- range $role := list "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role }}Binding
metadata:
  {{- include "kube-retain.metadata" (dict "root" $ "suffix" "-rules" "clusterScoped" (eq $role "ClusterRole")) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $role }}, name: {{ $name }}-rules}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
{{- end }}
{{- end }}
