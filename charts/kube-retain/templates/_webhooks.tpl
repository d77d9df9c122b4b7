{{/* The fields that webhook entries share. */}}

{{/* The kinds that the chart itself registers, as a JSON list of rules. */}}
{{- define "kube-retain.chartsKinds" -}}
{{- $workloads := dict "apiGroups" (list "apps") "apiVersions" (list "v1") "resources" (list "deployments" "statefulsets" "daemonsets") -}}
{{- prepend (.Values.webhook.extraRules | default list) $workloads | toJson -}}
{{- end }}

{{/* The rules that send those kinds to an entry. Takes root and operations. */}}
{{- define "kube-retain.webhookRules" -}}
rules:
  {{- range include "kube-retain.chartsKinds" .root | fromJsonArray }}
  - {{ merge (dict "operations" $.operations) . (dict "scope" "*") | toJson }}
  {{- end }}
{{- end }}

{{/* The metadata of both webhook configurations. */}}
{{- define "kube-retain.webhookMetadata" -}}
{{ include "kube-retain.metadata" (dict "root" . "clusterScoped" true) }}
annotations:
  # Or AKS would rewrite the selectors.
  admissions.enforcer/disabled: "true"
  {{- if eq .Values.certificates.source "certManager" }}
  cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ include "kube-retain.name" . }}
  {{- end }}
{{- end }}

{{/* How the API server calls an entry. Takes root and path. */}}
{{- define "kube-retain.webhookClient" -}}
admissionReviewVersions: [v1]
timeoutSeconds: {{ .root.Values.webhook.timeoutSeconds }}
matchPolicy: Equivalent
clientConfig:
  service:
    name: {{ include "kube-retain.name" .root }}
    namespace: {{ .root.Release.Namespace | quote }}
    port: {{ .root.Values.service.port }}
    path: {{ .path }}
  {{- if eq .root.Values.certificates.source "existingSecret" }}
  caBundle: {{ required "certificates.source=existingSecret needs certificates.caBundle" .root.Values.certificates.caBundle | b64enc }}
  {{- end }}
{{- end }}

{{/* What all entries of the mutating webhook have in common. */}}
{{- define "kube-retain.mutatingEntry" -}}
{{ include "kube-retain.webhookClient" (dict "root" . "path" "/mutate") }}
reinvocationPolicy: Never
sideEffects: NoneOnDryRun
namespaceSelector:
  matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: {{ concat (list .Release.Namespace "kube-system") (.Values.webhook.excludedNamespaces | default list) | uniq | toJson }}
{{- with .Values.webhook.objectSelector }}
objectSelector: {{ toJson . }}
{{- end }}
{{- end }}

{{/* A hub has no pods to call. An override policy turns this condition on in the members, so it must come first. */}}
{{- define "kube-retain.onlyInMembers" -}}
{{- if .Values.karmada.hub -}}
- name: in-a-member
  expression: "false"
{{- end -}}
{{- end }}
