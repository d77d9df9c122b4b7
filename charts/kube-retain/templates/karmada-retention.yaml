{{- /* Scripts with which the hub leaves alone what each member sets for itself. */}}
{{- if .Values.karmada.hub }}
{{- $name := include "kube-retain.name" . }}
{{- $membersSetCA := ne .Values.certificates.source "existingSecret" }}
{{- $needsScript := dict
  "Secret" (or .Values.baseline (eq .Values.certificates.source "self"))
  "ClusterRole" (include "kube-retain.checksMerges" .)
  "ValidatingWebhookConfiguration" $membersSetCA
  "MutatingWebhookConfiguration" true
}}
{{- $apiVersions := dict "Secret" "v1" "ClusterRole" "rbac.authorization.k8s.io/v1" }}
{{- range $kind := .Values.karmada.retainedKinds }}
{{- if get $needsScript $kind }}
---
apiVersion: config.karmada.io/v1alpha1
kind: ResourceInterpreterCustomization
metadata:
  {{- include "kube-retain.metadata" (dict "root" $ "suffix" (print "-" (lower $kind)) "clusterScoped" true) | nindent 2 }}
spec:
  target: {apiVersion: {{ get $apiVersions $kind | default "admissionregistration.k8s.io/v1" }}, kind: {{ $kind }}}
  customizations:
    retention:
      luaScript: |
        function Retain(desired, observed)
          {{- if eq $kind "Secret" }}
          local name = desired.metadata.name
          local ours = desired.metadata.namespace == "{{ $.Release.Namespace }}" and (name == "{{ $name }}-baseline-key"
            {{- if eq $.Values.certificates.source "self" }} or name == "{{ $name }}-tls"{{ end }})
          -- A script turns off Karmada's own retention for the kind, which is that of token Secrets.
          if ours or desired.type == "kubernetes.io/service-account-token" then
            desired.data = observed.data or desired.data
          end
          {{- else if eq $kind "ClusterRole" }}
          -- Each member aggregates its own roles into this one.
          if desired.metadata.name == "{{ $name }}-more-checks" then
            desired.rules = observed.rules
          end
          {{- else }}
          if desired.metadata.name ~= "{{ $name }}" or observed.webhooks == nil then
            return desired
          end
          for _, webhook in ipairs(desired.webhooks) do
            {{- if $membersSetCA }}
            -- The webhooks share one CA, so one that an upgrade adds has it from the start.
            webhook.clientConfig.caBundle = observed.webhooks[1].clientConfig.caBundle
            {{- end }}
            {{- if eq $kind "MutatingWebhookConfiguration" }}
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
            {{- end }}
          end
          {{- end }}
          return desired
        end
{{- end }}
{{- end }}
{{- end }}
