{{/* The kinds that the chart itself registers, as a JSON list of rules. */}}
{{- define "kube-retain.chartsKinds" -}}
{{- $workloads := dict "apiGroups" (list "apps") "apiVersions" (list "v1") "resources" (list "deployments" "statefulsets" "daemonsets") -}}
{{- prepend (.Values.webhook.extraRules | default list) $workloads | toJson -}}
{{- end }}

{{/*
CEL that is true unless the chart's own entries are sent the kind. It also leaves out this release's cluster-scoped
objects, so that a syncer can repair the release while no replica answers.
*/}}
{{- define "kube-retain.isLeftToRegistered" -}}
{{- $tests := list -}}
{{- range $rule := include "kube-retain.chartsKinds" . | fromJsonArray -}}
  {{- $group := ternary "true" (print "request.resource.group in " (toJson $rule.apiGroups)) (has "*" $rule.apiGroups) -}}
  {{- $hasAll := or (has "*" $rule.resources) (has "*/*" $rule.resources) -}}
  {{- $resource := ternary "true" (print "request.resource.resource in " (toJson $rule.resources)) $hasAll -}}
  {{- $tests = append $tests (printf "%s && %s" $group $resource) -}}
{{- end -}}
{{- $ours := printf "^%s(-hold|-checks|-more-checks)?$|[.]kube-retain[.]dev$" (include "kube-retain.name" .) -}}
!({{ join " || " $tests }} || !has(request.namespace) && has(request.name) && request.name.matches({{ toJson $ours }}))
{{- end }}

{{/* CEL that is true for a dry run by one of a list of field managers. */}}
{{- define "kube-retain.isDryRunBy" -}}
(request.dryRun && has(request.options.fieldManager) && request.options.fieldManager in {{ toJson . }})
{{- end }}

{{/* CEL for the baseline of `object` or `oldObject`: a list of one text, or of none. */}}
{{- define "kube-retain.baselineOf" -}}
{{- $annotations := print . ".metadata.annotations" -}}
{{- $key := "'kube-retain.dev/baseline'" -}}
(has({{ $annotations }}) && {{ $key }} in {{ $annotations }} ? [{{ $annotations }}[{{ $key }}]] : [])
{{- end }}

{{/*
The mutating webhook's entries, as a JSON list. Each has a name, a failurePolicy and conditions. One with operations is
sent the chart's kinds. One without has no rules here: the replicas set them, for the kinds of policies and holds.
*/}}
{{- define "kube-retain.entries" -}}
{{- $isSyncer := include "kube-retain.isSyncer" . -}}
{{- $bySyncer := dict "by-a-syncer" $isSyncer -}}
{{- $notOurs := dict "not-our-own-check" (print "!" (include "kube-retain.isDryRunBy" (list "kube-retain-check"))) -}}
{{- $new := include "kube-retain.baselineOf" "object" -}}
{{- $old := include "kube-retain.baselineOf" "oldObject" -}}
{{- $diffCachers := include "kube-retain.diffCachers" . | fromJsonArray -}}
{{- $isCached := include "kube-retain.isDryRunBy" $diffCachers -}}

{{- /* Only this one fails closed: a syncer tries again, whereas a lost value is lost for good. */ -}}
{{- $conditions := merge (dict) $bySyncer (ternary (dict) (dict "no-cached-dry-run" (print "!" $isCached)) (empty $diffCachers)) -}}
{{- $failurePolicy := ternary "Ignore" .Values.webhook.failurePolicy (eq .Values.mode "audit") -}}
{{- $pairs := list (dict "name" "retain" "operations" (list "UPDATE") "conditions" $conditions "failurePolicy" $failurePolicy) -}}

{{- /* Writes the first baseline when a syncer creates an object, and puts back one that a local write alters. */ -}}
{{- if .Values.baseline -}}
  {{- $conditions := merge (dict
    "a-syncers-create-or-a-local-update" (printf "request.operation == ((%s) ? 'CREATE' : 'UPDATE')" $isSyncer)
    "a-create-or-an-altered-baseline" (printf "request.operation == 'CREATE' || %s != %s" $new $old)
  ) $notOurs -}}
  {{- $pairs = append $pairs (dict "name" "baseline" "operations" (list "CREATE" "UPDATE") "conditions" $conditions) -}}
{{- end -}}

{{- /* Refuses the deletion of a held object. */ -}}
{{- $pairs = append $pairs (dict "name" "deletes" "operations" (list "DELETE") "conditions" $bySyncer) -}}

{{- /* Argo CD caches a failed dry run as "no difference", and then never deploys the commit. */ -}}
{{- if $diffCachers -}}
  {{- $conditions := merge (dict "a-cached-dry-run" $isCached) $bySyncer -}}
  {{- $pairs = append $pairs (dict "name" "dry-runs" "operations" (list "UPDATE") "conditions" $conditions) -}}
{{- end -}}

{{- $entries := $pairs -}}
{{- $notTheCharts := dict "not-the-charts-kind" (include "kube-retain.isLeftToRegistered" .) -}}
{{- range $pairs -}}
  {{- $twin := dict "name" (print .name ".registered") "conditions" (merge (dict) .conditions $notTheCharts) -}}
  {{- $entries = append $entries (merge $twin (pick . "failurePolicy")) -}}
{{- end -}}

{{- /* Gives a synced object that has no baseline one at its first local update. */ -}}
{{- if .Values.baseline -}}
  {{- $conditions := merge (dict "a-local-update" (printf "!(%s)" $isSyncer) "no-baseline" (printf "%s + %s == []" $new $old)) $notOurs -}}
  {{- with (include "kube-retain.syncers" . | fromJson).managers -}}
    {{- $test := "has(oldObject.metadata.managedFields) && oldObject.metadata.managedFields.exists(entry, has(entry.manager) && entry.manager.matches(%s))" -}}
    {{- $_ := set $conditions "of-a-synced-object" (printf $test (include "kube-retain.pattern" . | toJson)) -}}
  {{- end -}}
  {{- $entries = append $entries (dict "name" "first-baseline" "conditions" $conditions) -}}
{{- end -}}
{{- toJson $entries -}}
{{- end }}

{{/* What both webhook configurations share. The second takes root and path. */}}
{{- define "kube-retain.webhookMetadata" -}}
{{ include "kube-retain.metadata" (dict "root" . "clusterScoped" true) }}
annotations:
  # Or AKS would rewrite the selectors.
  admissions.enforcer/disabled: "true"
  {{- if eq .Values.certificates.source "certManager" }}
  cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ include "kube-retain.name" . }}
  {{- end }}
{{- end }}

{{- define "kube-retain.webhookClient" -}}
admissionReviewVersions: [v1]
timeoutSeconds: {{ .root.Values.webhook.timeoutSeconds }}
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

{{/* A hub has no pods to call. An override policy turns this condition on in the members. */}}
{{- define "kube-retain.onlyInMembers" -}}
{{- if .Values.karmada.hub -}}
- name: in-a-member
  expression: "false"
{{- end -}}
{{- end }}

{{/* CEL that is true for a request of the replicas' account. */}}
{{- define "kube-retain.isOurAccount" -}}
has(request.userInfo.username) && request.userInfo.username == {{ printf "system:serviceaccount:%s:%s" .Release.Namespace (include "kube-retain.name" .) | toJson }}
{{- end }}

{{/* CEL that is true for what that account may do to a whole object. Subresources are not guarded: it has only `scale` and its own kinds' `status`. */}}
{{- define "kube-retain.isAllowedWrite" -}}
{{- $name := include "kube-retain.name" . -}}
request.dryRun || request.resource.resource == 'events' ||
request.resource.group == 'admissionregistration.k8s.io' && request.name == '{{ $name }}' ||
request.resource.resource == 'secrets' && request.namespace == '{{ .Release.Namespace }}' && request.name in ['{{ $name }}-tls', '{{ $name }}-baseline-key']
{{- end }}
