{{/* The names of the presets that are on, as a JSON list. */}}
{{- define "kube-retain.presets" -}}
{{- $names := list -}}
{{- range $name, $_ := .Files.Get "syncers.yaml" | fromYaml -}}
  {{- if get $.Values.syncers $name }}{{ $names = append $names $name }}{{ end -}}
{{- end -}}
{{- toJson $names -}}
{{- end }}

{{/* The globs of all syncers, as JSON. A request that names an `impersonating` manager is a syncer's. */}}
{{- define "kube-retain.syncers" -}}
{{- $presets := .Files.Get "syncers.yaml" | fromYaml -}}
{{- $users := .Values.syncers.users | default list -}}
{{- $groups := .Values.syncers.groups | default list -}}
{{- $managers := .Values.syncers.managers | default list -}}
{{- $impersonating := $managers -}}
{{- range include "kube-retain.presets" . | fromJsonArray -}}
  {{- $preset := get $presets . -}}
  {{- $users = concat $users $preset.users -}}
  {{- $managers = concat $managers $preset.managers -}}
  {{- if $preset.impersonates }}{{ $impersonating = concat $impersonating $preset.managers }}{{ end -}}
{{- end -}}
{{- if not (or $users $groups $managers) -}}
  {{- fail "no write would be reviewed: turn on a preset under syncers, or add users, groups or managers" -}}
{{- end -}}
{{- dict "users" $users "groups" $groups "managers" $managers "impersonating" $impersonating | toJson -}}
{{- end }}

{{/* The regular expression for a list of globs. */}}
{{- define "kube-retain.pattern" -}}
{{- $alternatives := list -}}
{{- range $glob := . -}}
  {{- $pattern := "" -}}
  {{- range $character := splitList "" $glob -}}
    {{- $pattern = print $pattern (get (dict "*" ".*" "?" ".") $character | default (regexQuoteMeta $character)) -}}
  {{- end -}}
  {{- $alternatives = append $alternatives $pattern -}}
{{- end -}}
{{- printf "(?s)^(?:%s)$" (join "|" $alternatives) -}}
{{- end }}

{{/* CEL that is true for a syncer's request. */}}
{{- define "kube-retain.isSyncer" -}}
{{- $syncers := include "kube-retain.syncers" . | fromJson -}}
{{- $tests := list -}}
{{- range $part, $test := dict
  "users" "has(request.userInfo.username) && request.userInfo.username.matches(%s)"
  "groups" "has(request.userInfo.groups) && request.userInfo.groups.exists(group, group.matches(%s))"
  "impersonating" "has(request.options.fieldManager) && request.options.fieldManager.matches(%s)"
-}}
  {{- with get $syncers $part -}}
    {{- $tests = append $tests (printf $test (include "kube-retain.pattern" . | toJson)) -}}
  {{- end -}}
{{- end -}}
{{- join " || " $tests -}}
{{- end }}

{{/* The managers in use that take a failed dry run for no difference, as a JSON list. */}}
{{- define "kube-retain.diffCachers" -}}
{{- $inUse := include "kube-retain.pattern" (include "kube-retain.syncers" . | fromJson).managers -}}
{{- $managers := list -}}
{{- range $preset := .Files.Get "syncers.yaml" | fromYaml -}}
  {{- range $preset.diffCachers -}}
    {{- if regexMatch $inUse . }}{{ $managers = append $managers . }}{{ end -}}
  {{- end -}}
{{- end -}}
{{- toJson $managers -}}
{{- end }}
