{{- /* The right to try a merge as a dry-run update. RBAC knows no dry runs, so an admission policy limits the right to them. */}}
{{- if include "kube-retain.checksMerges" . }}
{{- $name := include "kube-retain.name" . }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "kube-retain.metadata" (dict "root" . "clusterScoped" true) | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {operations: [CREATE, UPDATE, DELETE], apiGroups: ["*"], apiVersions: ["*"], resources: ["*"], scope: "*"}
  matchConditions:
    - name: by-kube-retain
      expression: {{ include "kube-retain.isOurAccount" . | quote }}
  validations:
    - expression: {{ include "kube-retain.isAllowedWrite" . | quote }}
      message: kube-retain may only try a write as a dry run
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "kube-retain.metadata" (dict "root" . "clusterScoped" true) | nindent 2 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "kube-retain.metadata" (dict "root" . "suffix" "-checks" "clusterScoped" true) | nindent 2 }}
rules:
  - {apiGroups: [apps], resources: [deployments, statefulsets, daemonsets], verbs: [update]}
  - {apiGroups: [batch], resources: [cronjobs, jobs], verbs: [update]}
  - {apiGroups: [""], resources: [services, configmaps, persistentvolumeclaims], verbs: [update]}
  - {apiGroups: [networking.k8s.io], resources: [ingresses, networkpolicies], verbs: [update]}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [update]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [update]}
  {{- /* Never Secrets, RBAC or admission configuration, nor a wildcard that would include them. */}}
  {{- range $rule := .Values.webhook.extraRules }}
  {{- range $group := without $rule.apiGroups "*" "rbac.authorization.k8s.io" "admissionregistration.k8s.io" }}
  {{- range $resource := $rule.resources }}
  {{- if not (or (contains "/" $resource) (and (eq $group "") (has $resource (list "secrets" "*")))) }}
  - {apiGroups: [{{ quote $group }}], resources: [{{ quote $resource }}], verbs: [update]}
  {{- end }}
  {{- end }}
  {{- end }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "kube-retain.metadata" (dict "root" . "suffix" "-more-checks" "clusterScoped" true) | nindent 2 }}
aggregationRule:
  clusterRoleSelectors:
    - matchLabels:
        kube-retain.dev/aggregate-to-checks: {{ $name }}
{{- range list "-checks" "-more-checks" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "kube-retain.metadata" (dict "root" $ "suffix" . "clusterScoped" true) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}{{ . }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
{{- end }}
