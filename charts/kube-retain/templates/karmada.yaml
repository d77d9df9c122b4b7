{{- if .Values.karmada.hub }}
{{- if regexMatch "^(kube-.*|karmada-system|karmada-cluster|karmada-es-.*)$" .Release.Namespace }}
  {{- fail (printf "Karmada does not propagate the namespace %s, so members would get a closed webhook and no pods: install into retain-system" .Release.Namespace) }}
{{- end }}
{{- $name := include "kube-retain.name" . }}
{{- $ours := dict "matchLabels" (include "kube-retain.selector" . | fromYaml) }}
{{- $placement := dict "clusterAffinity" (.Values.karmada.clusterAffinity | default dict) "replicaScheduling" (dict "replicaSchedulingType" "Duplicated") }}
{{- $webhooks := list "MutatingWebhookConfiguration" "ValidatingWebhookConfiguration" }}
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata:
  {{- include "kube-retain.metadata" (dict "root" .) | nindent 2 }}
spec:
  placement: {{ toJson $placement }}
  conflictResolution: Overwrite
  resourceSelectors:
    {{- range $apiVersion, $kinds := dict
      "v1" (list "ConfigMap" "Secret" "Service" "ServiceAccount")
      "apps/v1" (list "Deployment")
      "policy/v1" (list "PodDisruptionBudget")
      "networking.k8s.io/v1" (list "NetworkPolicy")
      "rbac.authorization.k8s.io/v1" (list "Role" "RoleBinding")
      "cert-manager.io/v1" (list "Certificate" "Issuer")
      "monitoring.coreos.com/v1" (list "PrometheusRule" "ServiceMonitor")
    }}
    {{- range $kinds }}
    - {apiVersion: {{ $apiVersion }}, kind: {{ . }}, labelSelector: {{ toJson $ours }}}
    {{- end }}
    {{- end }}
    {{- if eq .Values.certificates.source "existingSecret" }}
    - {apiVersion: v1, kind: Secret, name: {{ include "kube-retain.secret" . | quote }}}
    {{- end }}
    {{- range .Values.imagePullSecrets }}
    - {apiVersion: v1, kind: Secret, name: {{ .name | quote }}}
    {{- end }}
---
apiVersion: policy.karmada.io/v1alpha1
kind: ClusterPropagationPolicy
metadata:
  {{- include "kube-retain.metadata" (dict "root" . "clusterScoped" true) | nindent 2 }}
spec:
  placement: {{ toJson $placement }}
  conflictResolution: Overwrite
  resourceSelectors:
    - {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, name: {{ $name }}}
    - {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, name: {{ $name }}}
    {{- range $webhooks }}
    - {apiVersion: admissionregistration.k8s.io/v1, kind: {{ . }}, name: {{ $name }}}
    {{- end }}
    - {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, name: retentionpolicies.kube-retain.dev}
    - {apiVersion: kube-retain.dev/v1alpha1, kind: RetentionPolicy}
---
apiVersion: policy.karmada.io/v1alpha1
kind: ClusterOverridePolicy
metadata:
  {{- include "kube-retain.metadata" (dict "root" . "clusterScoped" true) | nindent 2 }}
spec:
  resourceSelectors:
    {{- range $webhooks }}
    - {apiVersion: admissionregistration.k8s.io/v1, kind: {{ . }}, name: {{ $name }}}
    {{- end }}
  overrideRules:
    - overriders:
        plaintext:
          - {operator: replace, path: /webhooks/0/matchConditions/0/expression, value: "true"}
{{- if not .Values.service.ipFamilies }}
---
# The hub fills in its own IP family, which a member may not have.
apiVersion: policy.karmada.io/v1alpha1
kind: OverridePolicy
metadata:
  {{- include "kube-retain.metadata" (dict "root" .) | nindent 2 }}
spec:
  resourceSelectors:
    - {apiVersion: v1, kind: Service, name: {{ $name }}}
  overrideRules:
    - overriders:
        plaintext:
          - {operator: remove, path: /spec/ipFamilies}
{{- end }}
{{- range $kind := .Values.karmada.retainedKinds }}
{{- $isSecret := eq $kind "Secret" }}
{{- $source := $.Values.certificates.source }}
{{- if ternary (eq $source "self") (ne $source "existingSecret") $isSecret }}
---
apiVersion: config.karmada.io/v1alpha1
kind: ResourceInterpreterCustomization
metadata:
  {{- include "kube-retain.metadata" (dict "root" $ "suffix" (print "-" (lower $kind)) "clusterScoped" true) | nindent 2 }}
spec:
  target: {apiVersion: {{ ternary "v1" "admissionregistration.k8s.io/v1" $isSecret }}, kind: {{ $kind }}}
  customizations:
    retention:
      luaScript: |
        function Retain(desired, observed)
          {{- if $isSecret }}
          local ours = desired.metadata.name == "{{ $name }}-tls" and desired.metadata.namespace == "{{ $.Release.Namespace }}"
          -- A script turns off Karmada's own retention for the kind, which is that of token Secrets.
          if ours or desired.type == "kubernetes.io/service-account-token" then
            desired.data = observed.data or desired.data
          end
          {{- else }}
          if desired.metadata.name == "{{ $name }}" and observed.webhooks ~= nil then
            desired.webhooks[1].clientConfig.caBundle = observed.webhooks[1].clientConfig.caBundle
          end
          {{- end }}
          return desired
        end
{{- end }}
{{- end }}
{{- end }}
