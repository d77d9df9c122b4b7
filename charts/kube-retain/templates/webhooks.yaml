apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "kube-retain.webhookMetadata" (dict "root" .) | nindent 2 }}
webhooks:
  - name: retain.kube-retain.dev
    {{- include "kube-retain.webhookClient" (dict "root" . "path" "/mutate") | nindent 4 }}
    failurePolicy: {{ ternary "Ignore" .Values.webhook.failurePolicy (eq .Values.mode "audit") }}
    reinvocationPolicy: Never
    sideEffects: NoneOnDryRun
    rules:
      {{- $workloads := dict "apiGroups" (list "apps") "apiVersions" (list "v1") "resources" (list "deployments" "statefulsets" "daemonsets") }}
      {{- range prepend (.Values.webhook.extraRules | default list) $workloads }}
      - {{ merge (dict "operations" (list "UPDATE")) . (dict "scope" "*") | toJson }}
      {{- end }}
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: {{ concat (list .Release.Namespace "kube-system") (.Values.webhook.excludedNamespaces | default list) | uniq | toJson }}
    {{- with .Values.webhook.objectSelector }}
    objectSelector: {{ toJson . }}
    {{- end }}
    # The API server evaluates these itself, so an outage never blocks a local write.
    matchConditions:
      {{- include "kube-retain.onlyInMembers" . | nindent 6 }}
      - name: by-a-syncer
        expression: {{ include "kube-retain.isSyncer" . | quote }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- include "kube-retain.webhookMetadata" (dict "root" .) | nindent 2 }}
webhooks:
  - name: policies.kube-retain.dev
    {{- include "kube-retain.webhookClient" (dict "root" . "path" "/validate") | nindent 4 }}
    # An outage must not stop anyone from repairing a policy.
    failurePolicy: Ignore
    sideEffects: None
    rules:
      - {operations: [CREATE, UPDATE], apiGroups: [kube-retain.dev], apiVersions: [v1alpha1], resources: [retentionpolicies], scope: Cluster}
    {{- with include "kube-retain.onlyInMembers" . }}
    matchConditions:
      {{- . | nindent 6 }}
    {{- end }}
