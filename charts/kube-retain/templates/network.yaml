apiVersion: v1
kind: Service
metadata:
  {{- include "kube-retain.metadata" (dict "root" .) | nindent 2 }}
spec:
  {{- with .Values.service.ipFamilies }}
  ipFamilies: {{ toJson . }}
  {{- end }}
  selector:
    {{- include "kube-retain.selector" . | nindent 4 }}
  ports:
    - {name: webhook, port: {{ .Values.service.port }}, targetPort: webhook}
    - {name: metrics, port: {{ .Values.metricsPort }}, targetPort: metrics}
{{- if .Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "kube-retain.metadata" (dict "root" .) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "kube-retain.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    {{- range $port := list "webhook" "metrics" }}
    - ports: [{port: {{ $port }}, protocol: TCP}]
      {{- with get $.Values.networkPolicy (print $port "From") }}
      from: {{ toJson . }}
      {{- end }}
    {{- end }}
{{- end }}
