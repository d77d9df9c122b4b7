apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- include "kube-retain.webhookMetadata" . | nindent 2 }}
webhooks:
  - name: policies.kube-retain.dev
    {{- include "kube-retain.webhookClient" (dict "root" . "path" "/validate") | nindent 4 }}
    # An outage must not stop anyone from repairing a policy or placing a hold.
    failurePolicy: Ignore
    sideEffects: None
    rules:
      - {operations: [CREATE, UPDATE], apiGroups: [kube-retain.dev], apiVersions: [v1alpha1], resources: [retentionpolicies], scope: Cluster}
      - {operations: [CREATE, UPDATE], apiGroups: [kube-retain.dev], apiVersions: [v1alpha1], resources: [retentionholds], scope: Namespaced}
    {{- with include "kube-retain.onlyInMembers" . }}
    matchConditions:
      {{- . | nindent 6 }}
    {{- end }}
  {{- if and .Values.karmada.hub (include "kube-retain.checksMerges" .) }}
  # Karmada gives a member older than 1.30 the right to try updates, but not the ValidatingAdmissionPolicy that guards it.
  # So this guards it too. Nothing is served at its path, and so every write that it matches is refused.
  - name: guard.kube-retain.dev
    {{- include "kube-retain.webhookClient" (dict "root" . "path" "/only-dry-runs") | nindent 4 }}
    failurePolicy: Fail
    sideEffects: None
    rules:
      - {operations: [CREATE, UPDATE, DELETE], apiGroups: ["*"], apiVersions: ["*"], resources: ["*"], scope: "*"}
    matchConditions:
      - name: by-kube-retain
        expression: {{ include "kube-retain.isOurAccount" . | quote }}
      - name: a-real-write
        expression: {{ printf "!(%s)" (include "kube-retain.isAllowedWrite" .) | quote }}
  {{- end }}
