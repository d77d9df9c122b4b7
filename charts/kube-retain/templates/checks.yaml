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
      # In RBAC, `*` includes subresources such as `status`. Here only `*/*` does.
      - {operations: ["*"], apiGroups: ["*"], apiVersions: ["*"], resources: ["*/*"], scope: "*"}
  matchConditions:
    - name: by-kube-retain
      expression: has(request.userInfo.username) && request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ $name }}'
  variables:
    - {name: group, expression: request.resource.group}
    - {name: resource, expression: request.resource.resource}
    - {name: subresource, expression: "has(request.subResource) ? request.subResource : ''"}
  validations:
    # The real writes are those that rbac.yaml grants.
    - expression: >-
        request.dryRun ||
        variables.subresource == 'scale' ||
        variables.subresource == 'status' && variables.group == 'kube-retain.dev' ||
        variables.group == 'kube-retain.dev' && variables.resource == 'retentionreports' ||
        variables.subresource == '' && variables.group == '' && variables.resource == 'events' ||
        variables.subresource == '' && variables.group == '' && variables.resource == 'secrets' &&
        request.namespace == '{{ .Release.Namespace }}' && request.name in ['{{ $name }}-tls', '{{ $name }}-baseline-key'] ||
        variables.subresource == '' && variables.group == 'admissionregistration.k8s.io' && request.name == '{{ $name }}'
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
  {{- range include "kube-retain.usualKinds" . | fromYamlArray }}
  - {apiGroups: [{{ quote .group }}], resources: [{{ .resource }}], verbs: [update]}
  {{- end }}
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
{{- /* On a hub, this label keeps every propagation policy off the bindings. karmada-checks.yaml sends them. */}}
{{- $labels := ternary (dict "resourcetemplate.karmada.io/claimed-by" "kube-retain") (dict) .Values.karmada.hub }}
{{- range $binding, $role := dict "-dry-runs" "-checks" "-more-dry-runs" "-more-checks" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "kube-retain.metadata" (dict "root" $ "suffix" $binding "labels" $labels "clusterScoped" true) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}{{ $role }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
{{- end }}
