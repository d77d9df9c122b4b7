{{- with .Values.monitoring.serviceMonitor }}
{{- if .enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "kube-retain.metadata" (dict "root" $ "labels" .labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "kube-retain.selector" $ | nindent 6 }}
  endpoints:
    # Two gauges have the namespace of the object that they are about. Without honorLabels it would be the pod's.
    - {port: metrics, path: /metrics, interval: {{ .interval }}, honorLabels: true}
{{- end }}
{{- end }}
{{- with .Values.monitoring.dashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "kube-retain.metadata" (dict "root" $ "suffix" "-dashboard" "labels" .labels) | nindent 2 }}
data:
  kube-retain.json: {{ $.Files.Get "dashboards/kube-retain.json" | toJson }}
{{- end }}
{{- end }}
