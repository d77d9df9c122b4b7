{{- /* PromQL for a counter's growth. Takes series and window. `increase` alone misses a series that begins at 1. */}}
{{- define "kube-retain.growth" -}}
({{ .series }} unless {{ .series }} offset {{ .window }}) or increase({{ .series }}[{{ .window }}])
{{- end }}

{{- with .Values.monitoring.prometheusRule }}
{{- if .enabled }}
{{- $all := .selector | replace "\n" " " }}
{{- $also := ternary "" (print "," $all) (empty $all) }}
{{- $object := "{{ $labels.kind }} {{ with $labels.namespace }}{{ . }}/{{ end }}{{ $labels.name }}" }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "kube-retain.metadata" (dict "root" $ "labels" .labels) | nindent 2 }}
spec:
  groups:
    - name: kube-retain
      rules:
        - alert: KubeRetainDown
          expr: |-
            absent(kube_retain_ready{ {{- $all -}} } == 1)
          for: 2m
          labels: {severity: critical}
          annotations: {summary: "No pod is ready, so syncers' writes are not being reviewed."}
        - alert: KubeRetainSlow
          expr: |-
            histogram_quantile(0.99, sum by (le) (rate(kube_retain_review_duration_seconds_bucket{ {{- $all -}} }[5m]))) > 0.5
          for: 10m
          labels: {severity: warning}
          annotations: {summary: "Reviews take more than half a second, which holds up syncers."}
        # A hold denies writes too, but with no policy error.
        - alert: KubeRetainDenying
          expr: |-
            sum by (kind) (increase(kube_retain_reviews_total{outcome="denied"{{ $also }}}[20m])) > 0
            and on ()
            sum({{ include "kube-retain.growth" (dict "series" (printf "kube_retain_policy_errors_total{%s}" $all) "window" "20m") }}) > 0
          for: 2m
          labels: {severity: warning}
          annotations: {summary: "A failing policy is denying syncers' writes."}
        - alert: KubeRetainCertificateExpiring
          expr: |-
            min(kube_retain_certificate_expiry_timestamp_seconds{ {{- $all -}} }) - time() < 7 * 86400
          for: 15m
          labels: {severity: warning}
          annotations: {summary: "A pod's certificate expires within a week."}
        {{- if .noSyncerWrites }}
        - alert: KubeRetainNoSyncerWrites
          expr: |-
            sum(max_over_time(kube_retain_reviews_total{writer="syncer"{{ $also }}}[1d])) == 0
          for: 1d
          labels: {severity: warning}
          annotations: {summary: "No syncer's write has been seen. The syncer may run under another name."}
        {{- end }}
        {{- if .reverts }}
        - alert: KubeRetainReverting
          expr: |-
            sum by (kind) (increase(kube_retain_reverted_total{ {{- $all -}} }[15m])) > 0
          for: 30m
          labels: {severity: info}
          annotations: {summary: "Syncers keep overwriting local fields."}
        {{- end }}
        {{- if .heldBack }}
        # The window bridges a restart of all replicas, which would otherwise end the alert and begin it anew.
        - alert: KubeRetainHeldBack
          expr: |-
            min by (namespace, kind, name) (last_over_time(kube_retain_held_back_since_timestamp_seconds{ {{- $all -}} }[2m])) > 0
          labels: {severity: warning}
          annotations: {summary: "A local value in {{ $object }} holds back a change from the hub. `kube-retain status` shows which."}
        {{- end }}
        {{- with .keptLongerThan }}
        - alert: KubeRetainKeptTooLong
          expr: |-
            time() - min by (namespace, kind, name) (last_over_time(kube_retain_kept_since_timestamp_seconds{ {{- $all -}} }[2m])) > {{ include "kube-retain.seconds" . }}
          labels: {severity: info}
          annotations: {summary: "{{ $object }} has kept a local change for over {{ . }}. Export it or release it."}
        {{- end }}
{{- end }}
{{- end }}
