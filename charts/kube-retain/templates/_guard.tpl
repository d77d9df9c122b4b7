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
