{{- define "kube-retain.service" -}}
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
{{- end }}

{{- if .Values.karmada.hub }}
{{- /*
Karmada passes deletions on in parallel, and a member refuses syncs while it has the webhook but not the Service. Helm
deletes a List after the kinds that it knows, which gives the webhook's deletion a head start.
*/}}
apiVersion: v1
kind: List
metadata:
  name: {{ include "kube-retain.name" . }}
items:
  - {{ include "kube-retain.service" . | indent 4 | trim }}
{{- else }}
{{ include "kube-retain.service" . }}
{{- end }}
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
