{{- $name := include "kube-retain.name" . }}
{{- $certificates := .Values.certificates }}
{{- $lifetime := include "kube-retain.seconds" $certificates.lifetime | atoi }}
{{- if or (lt $lifetime 10) (lt (include "kube-retain.seconds" $certificates.caLifetime | atoi) (mul 2 $lifetime | int)) }}
  {{- fail "certificates.lifetime must be at least 10s, and certificates.caLifetime at least twice that" }}
{{- end }}
{{- if and (eq $certificates.source "certManager") (lt $lifetime 3600) }}
  {{- fail "cert-manager issues no certificate for less than an hour: set certificates.lifetime to 1h or more" }}
{{- end }}
{{- if eq $certificates.source "self" }}
# The replicas fill this in. Keys that Helm made would differ with every render.
apiVersion: v1
kind: Secret
metadata:
  {{- include "kube-retain.metadata" (dict "root" . "suffix" "-tls") | nindent 2 }}
type: Opaque
{{- else if eq $certificates.source "certManager" }}
{{- if not $certificates.issuerRef }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "kube-retain.metadata" (dict "root" . "suffix" "-root") | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "kube-retain.metadata" (dict "root" . "suffix" "-ca") | nindent 2 }}
spec:
  isCA: true
  commonName: kube-retain CA
  secretName: {{ $name }}-ca
  duration: {{ $certificates.caLifetime }}
  # With the same key, a renewed CA still verifies the certificate that the pods have.
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Never}
  issuerRef: {kind: Issuer, name: {{ $name }}-root}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "kube-retain.metadata" (dict "root" . "suffix" "-ca") | nindent 2 }}
spec:
  ca: {secretName: {{ $name }}-ca}
---
{{- end }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "kube-retain.metadata" (dict "root" .) | nindent 2 }}
spec:
  dnsNames: [{{ include "kube-retain.host" . }}]
  secretName: {{ include "kube-retain.secret" . }}
  duration: {{ $certificates.lifetime }}
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Always}
  issuerRef: {{ $certificates.issuerRef | default (dict "kind" "Issuer" "name" (print $name "-ca")) | toJson }}
{{- end }}
{{- with $certificates.clientCA }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "kube-retain.metadata" (dict "root" $ "suffix" "-client-ca") | nindent 2 }}
data:
  ca.crt: {{ toJson . }}
{{- end }}
{{- if .Values.baseline }}
---
# The key for the digests in Secrets' baselines. The replicas fill it in.
apiVersion: v1
kind: Secret
metadata:
  {{- include "kube-retain.metadata" (dict "root" . "suffix" "-baseline-key") | nindent 2 }}
type: Opaque
{{- end }}
