{{- define "kube-retain.name" -}}
{{- $name := ternary .Release.Name (printf "%s-kube-retain" .Release.Name) (contains "kube-retain" .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | trunc 50 | trimSuffix "-" -}}
{{- end }}

{{- define "kube-retain.selector" -}}
app.kubernetes.io/name: kube-retain
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "kube-retain.labels" -}}
{{ include "kube-retain.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* An object's name and labels. Takes root, and optionally suffix, labels and clusterScoped. */}}
{{- define "kube-retain.metadata" -}}
name: {{ include "kube-retain.name" .root }}{{ .suffix }}
{{- if not .clusterScoped }}
namespace: {{ .root.Release.Namespace | quote }}
{{- end }}
labels:
  {{- merge (include "kube-retain.labels" .root | fromYaml) (.labels | default dict) | toYaml | nindent 2 }}
{{- end }}

{{- define "kube-retain.host" -}}
{{ include "kube-retain.name" . }}.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "kube-retain.secret" -}}
{{- if eq .Values.certificates.source "existingSecret" -}}
{{ required "certificates.source=existingSecret needs certificates.secretName" .Values.certificates.secretName }}
{{- else -}}
{{ include "kube-retain.name" . }}-{{ ternary "tls" "issued" (eq .Values.certificates.source "self") }}
{{- end -}}
{{- end }}

{{/* Not empty if merges are checked. The guard of that right needs Kubernetes 1.30. */}}
{{- define "kube-retain.checksMerges" -}}
{{- if and .Values.checkMerges (semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version) }}true{{ end -}}
{{- end }}

{{/* The documents of crd.yaml, as a JSON list. */}}
{{- define "kube-retain.crds" -}}
{{- $crds := list -}}
{{- range regexSplit `(?m)^---\s*$` (.Files.Get "crd.yaml") -1 -}}
  {{- with fromYaml . -}}
    {{- $crds = append $crds . -}}
  {{- end -}}
{{- end -}}
{{- toJson $crds -}}
{{- end }}

{{/* A duration such as 90h, in seconds. */}}
{{- define "kube-retain.seconds" -}}
{{- mul (regexFind "^[0-9]+" . | atoi) (get (dict "s" 1 "m" 60 "h" 3600) (regexFind ".$" .)) -}}
{{- end }}

{{/* The members that get a hub's release, as JSON. A taint must not take the webhook from workloads that tolerate it. */}}
{{- define "kube-retain.placement" -}}
{{- dict
  "clusterAffinity" (.Values.karmada.clusterAffinity | default dict)
  "clusterTolerations" (list (dict "operator" "Exists"))
  "replicaScheduling" (dict "replicaSchedulingType" "Duplicated")
| toJson -}}
{{- end }}
