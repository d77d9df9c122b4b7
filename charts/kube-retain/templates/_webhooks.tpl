{{/* The fields that webhook entries share. */}}

{{/* The kinds that the chart itself registers, as a JSON list of rules. */}}
{{- define "kube-retain.chartsKinds" -}}
{{- $workloads := dict "apiGroups" (list "apps") "apiVersions" (list "v1") "resources" (list "deployments" "statefulsets" "daemonsets") -}}
{{- $rules := prepend (.Values.webhook.extraRules | default list) $workloads -}}
{{- range include "kube-retain.auditOnlyKinds" . | fromJsonArray -}}
  {{- $rules = append $rules (dict "apiGroups" (list .group) "apiVersions" (list .version) "resources" (list .resource)) -}}
{{- end -}}
{{- toJson $rules -}}
{{- end }}

{{/* The kinds besides the workloads whose merges the chart lets the replicas check, as YAML. */}}
{{- define "kube-retain.usualKinds" -}}
- {group: batch, version: v1, resource: cronjobs, kind: CronJob}
- {group: batch, version: v1, resource: jobs, kind: Job}
- {group: "", version: v1, resource: services, kind: Service}
- {group: "", version: v1, resource: configmaps, kind: ConfigMap}
- {group: "", version: v1, resource: persistentvolumeclaims, kind: PersistentVolumeClaim}
- {group: networking.k8s.io, version: v1, resource: ingresses, kind: Ingress}
- {group: networking.k8s.io, version: v1, resource: networkpolicies, kind: NetworkPolicy}
- {group: autoscaling, version: v2, resource: horizontalpodautoscalers, kind: HorizontalPodAutoscaler}
- {group: policy, version: v1, resource: poddisruptionbudgets, kind: PodDisruptionBudget}
{{- end }}

{{/* Those that audit mode adds, so that `kube-retain suggest` sees them, as a JSON list. */}}
{{- define "kube-retain.auditOnlyKinds" -}}
{{- $added := list -}}
{{- range $kind := include "kube-retain.usualKinds" . | fromYamlArray -}}
  {{- $isAdded := eq $.Values.mode "audit" -}}
  {{- range $.Values.webhook.extraRules -}}
    {{- $hasGroup := or (has $kind.group .apiGroups) (has "*" .apiGroups) -}}
    {{- if and $hasGroup (or (has $kind.resource .resources) (has "*" .resources) (has "*/*" .resources)) -}}
      {{- $isAdded = false -}}
    {{- end -}}
  {{- end -}}
  {{- if $isAdded -}}
    {{- $added = append $added $kind -}}
  {{- end -}}
{{- end -}}
{{- toJson $added -}}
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

{{/* How the API server calls an entry. Takes root and path, and optionally timeoutSeconds. */}}
{{- define "kube-retain.webhookClient" -}}
admissionReviewVersions: [v1]
timeoutSeconds: {{ .timeoutSeconds | default .root.Values.webhook.timeoutSeconds }}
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

{{/* What all entries of the mutating webhook have in common. Takes root, and optionally timeoutSeconds. */}}
{{- define "kube-retain.mutatingEntry" -}}
{{ include "kube-retain.webhookClient" (dict "root" .root "path" "/mutate" "timeoutSeconds" .timeoutSeconds) }}
reinvocationPolicy: Never
sideEffects: NoneOnDryRun
namespaceSelector:
  matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: {{ concat (list .root.Release.Namespace "kube-system") (.root.Values.webhook.excludedNamespaces | default list) | uniq | toJson }}
{{- with .root.Values.webhook.objectSelector }}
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
