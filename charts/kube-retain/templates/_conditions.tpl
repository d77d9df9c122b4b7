{{/* The CEL expressions that the webhooks' matchConditions share. */}}

{{/*
True unless the chart's own entries are sent the kind. It also leaves out this release's cluster-scoped objects, so that a
syncer can repair the release while no replica answers.
*/}}
{{- define "kube-retain.isLeftToRegistered" -}}
{{- $tests := list -}}
{{- range $rule := include "kube-retain.chartsKinds" . | fromJsonArray -}}
  {{- $group := ternary "true" (print "request.resource.group in " (toJson $rule.apiGroups)) (has "*" $rule.apiGroups) -}}
  {{- $hasAll := or (has "*" $rule.resources) (has "*/*" $rule.resources) -}}
  {{- $resource := ternary "true" (print "request.resource.resource in " (toJson $rule.resources)) $hasAll -}}
  {{- $tests = append $tests (printf "%s && %s" $group $resource) -}}
{{- end -}}
{{- $ours := printf "^%s(-hold|-view|-rules|(-more)?-checks|(-more)?-dry-runs)?$|[.]kube-retain[.]dev$" (include "kube-retain.name" .) -}}
!({{ join " || " $tests }} || !has(request.namespace) && has(request.name) && request.name.matches({{ toJson $ours }}))
{{- end }}

{{/* True for a dry run by one of a list of field managers. */}}
{{- define "kube-retain.isDryRunBy" -}}
(request.dryRun && has(request.options.fieldManager) && request.options.fieldManager in {{ toJson . }})
{{- end }}

{{/* The baseline of `object` or `oldObject`: a list of one text, or of none. */}}
{{- define "kube-retain.baselineOf" -}}
{{- $annotations := print . ".metadata.annotations" -}}
{{- $key := "'kube-retain.dev/baseline'" -}}
(has({{ $annotations }}) && {{ $key }} in {{ $annotations }} ? [{{ $annotations }}[{{ $key }}]] : [])
{{- end }}

{{/* True if one of a list of globs matches a field manager of the stored object. */}}
{{- define "kube-retain.isManagedBy" -}}
has(oldObject.metadata.managedFields) && oldObject.metadata.managedFields.exists(entry, has(entry.manager) && entry.manager.matches({{ include "kube-retain.pattern" . | toJson }}))
{{- end }}
