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
