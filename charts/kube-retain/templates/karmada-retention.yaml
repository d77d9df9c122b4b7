{{- /* Scripts with which the hub leaves alone what each member sets for itself. Karmada allows one for each kind. */}}
{{- if .Values.karmada.hub }}
{{- $name := include "kube-retain.name" . }}
{{- $kinds := .Values.karmada.retainedKinds | default list }}
{{- $membersSetCA := ne .Values.certificates.source "existingSecret" }}
{{- $replicasMakeCertificates := eq .Values.certificates.source "self" }}

{{- if has "MutatingWebhookConfiguration" $kinds }}
---
apiVersion: config.karmada.io/v1alpha1
kind: ResourceInterpreterCustomization
metadata:
  {{- include "kube-retain.metadata" (dict "root" . "suffix" "-mutatingwebhookconfiguration" "clusterScoped" true) | nindent 2 }}
spec:
  target: {apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration}
  customizations:
    retention:
      luaScript: |
        function Retain(desired, observed)
          if desired.metadata.name ~= "{{ $name }}" or observed.webhooks == nil then
            return desired
          end
          for _, webhook in ipairs(desired.webhooks) do
            {{- if $membersSetCA }}
            -- The webhooks share one CA, so one that an upgrade adds has it from the start.
            webhook.clientConfig.caBundle = observed.webhooks[1].clientConfig.caBundle
            {{- end }}
            -- The replicas register the kinds of policies and holds in the entries that have no rules.
            for _, present in ipairs(observed.webhooks) do
              if present.name == webhook.name and webhook.rules == nil then
                webhook.rules = present.rules
              end
            end
            -- The member's emergency switch.
            if (observed.metadata.annotations or {})["kube-retain.dev/fail-open"] == "true" then
              webhook.failurePolicy = "Ignore"
            end
          end
          return desired
        end
{{- end }}

{{- if and (has "ValidatingWebhookConfiguration" $kinds) $membersSetCA }}
---
apiVersion: config.karmada.io/v1alpha1
kind: ResourceInterpreterCustomization
metadata:
  {{- include "kube-retain.metadata" (dict "root" . "suffix" "-validatingwebhookconfiguration" "clusterScoped" true) | nindent 2 }}
spec:
  target: {apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration}
  customizations:
    retention:
      luaScript: |
        function Retain(desired, observed)
          if desired.metadata.name ~= "{{ $name }}" or observed.webhooks == nil then
            return desired
          end
          for _, webhook in ipairs(desired.webhooks) do
            -- The webhooks share one CA, so one that an upgrade adds has it from the start.
            webhook.clientConfig.caBundle = observed.webhooks[1].clientConfig.caBundle
          end
          return desired
        end
{{- end }}

{{- if and (has "Secret" $kinds) (or .Values.baseline $replicasMakeCertificates) }}
---
apiVersion: config.karmada.io/v1alpha1
kind: ResourceInterpreterCustomization
metadata:
  {{- include "kube-retain.metadata" (dict "root" . "suffix" "-secret" "clusterScoped" true) | nindent 2 }}
spec:
  target: {apiVersion: v1, kind: Secret}
  customizations:
    retention:
      luaScript: |
        function Retain(desired, observed)
          local name = desired.metadata.name
          local ours = desired.metadata.namespace == "{{ .Release.Namespace }}" and (name == "{{ $name }}-baseline-key"
            {{- if $replicasMakeCertificates }} or name == "{{ $name }}-tls"{{ end }})
          -- A script turns off Karmada's own retention for the kind, which is that of token Secrets.
          if ours or desired.type == "kubernetes.io/service-account-token" then
            desired.data = observed.data or desired.data
          end
          return desired
        end
{{- end }}

{{- if and (has "ClusterRole" $kinds) (include "kube-retain.checksMerges" .) }}
---
apiVersion: config.karmada.io/v1alpha1
kind: ResourceInterpreterCustomization
metadata:
  {{- include "kube-retain.metadata" (dict "root" . "suffix" "-clusterrole" "clusterScoped" true) | nindent 2 }}
spec:
  target: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole}
  customizations:
    retention:
      luaScript: |
        function Retain(desired, observed)
          -- Each member aggregates its own roles into this one.
          if desired.metadata.name == "{{ $name }}-more-checks" then
            desired.rules = observed.rules
          end
          return desired
        end
{{- end }}
{{- end }}
