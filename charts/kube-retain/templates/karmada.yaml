{{- if .Values.karmada.hub }}
{{- if regexMatch "^(kube-.*|karmada-system|karmada-cluster|karmada-es-.*)$" .Release.Namespace }}
  {{- fail (printf "Karmada does not propagate the namespace %s, so members would get a closed webhook and no pods: install into retain-system" .Release.Namespace) }}
{{- end }}
{{- $name := include "kube-retain.name" . }}
{{- $ours := dict "matchLabels" (include "kube-retain.selector" . | fromYaml) }}
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata:
  {{- include "kube-retain.metadata" (dict "root" .) | nindent 2 }}
spec:
  placement: {{ include "kube-retain.placement" . }}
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
  placement: {{ include "kube-retain.placement" . }}
  conflictResolution: Overwrite
  resourceSelectors:
    {{- range list "" "-hold" "-view" "-rules" "-checks" "-more-checks" }}
    - {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, name: {{ $name }}{{ . }}}
    {{- end }}
    {{- range list "" "-rules" }}
    - {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, name: {{ $name }}{{ . }}}
    {{- end }}
    {{- range list "MutatingWebhookConfiguration" "ValidatingWebhookConfiguration" "ValidatingAdmissionPolicy" "ValidatingAdmissionPolicyBinding" }}
    - {apiVersion: admissionregistration.k8s.io/v1, kind: {{ . }}, name: {{ $name }}}
    {{- end }}
---
# The CRDs go to every member, whatever karmada.clusterAffinity says, and stay there. Deleting one would delete the
# member's own policies and holds.
apiVersion: policy.karmada.io/v1alpha1
kind: ClusterPropagationPolicy
metadata:
  {{- include "kube-retain.metadata" (dict "root" . "suffix" "-crds" "clusterScoped" true) | nindent 2 }}
spec:
  placement: {clusterAffinity: {}, clusterTolerations: [{operator: Exists}]}
  conflictResolution: Overwrite
  preserveResourcesOnDeletion: true
  resourceSelectors:
    {{- range include "kube-retain.crds" . | fromJsonArray }}
    - {apiVersion: {{ .apiVersion }}, kind: {{ .kind }}, name: {{ .metadata.name }}}
    {{- end }}
---
apiVersion: policy.karmada.io/v1alpha1
kind: ClusterOverridePolicy
metadata:
  {{- include "kube-retain.metadata" (dict "root" . "clusterScoped" true) | nindent 2 }}
spec:
  resourceSelectors:
    - {apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, name: {{ $name }}}
  overrideRules:
    - overriders:
        plaintext:
          {{- range $index, $_ := (include (print .Template.BasePath "/webhook-mutating.yaml") . | fromYaml).webhooks }}
          - {operator: replace, path: /webhooks/{{ $index }}/matchConditions/0/expression, value: "true"}
          {{- end }}
---
apiVersion: policy.karmada.io/v1alpha1
kind: ClusterOverridePolicy
metadata:
  {{- include "kube-retain.metadata" (dict "root" . "suffix" "-validating" "clusterScoped" true) | nindent 2 }}
spec:
  resourceSelectors:
    - {apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, name: {{ $name }}}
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
{{- end }}
