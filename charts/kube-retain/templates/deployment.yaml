{{- if not (hasKey .Values "checkMerges") }}
  {{- fail "--reuse-values hides this chart's new values: upgrade with --reset-then-reuse-values" }}
{{- end }}
{{- if and .Values.hostNetwork (eq (int .Values.port) 10250) }}
  {{- fail "with hostNetwork, port 10250 is the kubelet's: set port to one that is free on the nodes" }}
{{- end }}
{{- if eq (int .Values.port) (int .Values.metricsPort) }}
  {{- fail "port and metricsPort must differ" }}
{{- end }}
{{- $name := include "kube-retain.name" . }}
{{- $certificates := .Values.certificates }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "kube-retain.metadata" (dict "root" .) | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  minReadySeconds: 3
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "kube-retain.selector" . | nindent 6 }}
  template:
    metadata:
      {{- /* The API server is in no service mesh, so a proxy that demands mutual TLS would refuse every review. */}}
      {{- $noMeshLabels := dict "sidecar.istio.io/inject" "false" "istio.io/dataplane-mode" "none" "kuma.io/sidecar-injection" "disabled" }}
      {{- $noMeshAnnotations := dict "linkerd.io/inject" "disabled" "consul.hashicorp.com/connect-inject" "false" }}
      labels:
        {{- merge (include "kube-retain.labels" . | fromYaml) (.Values.podLabels | default dict) $noMeshLabels | toYaml | nindent 8 }}
      {{- $annotations := merge (dict) (.Values.podAnnotations | default dict) $noMeshAnnotations }}
      {{- if .Values.monitoring.scrapeAnnotations }}
        {{- $annotations = merge $annotations (dict "prometheus.io/scrape" "true" "prometheus.io/port" (toString .Values.metricsPort)) }}
      {{- end }}
      {{- with .Values.policies }}
        {{- /* A bad policy then stalls this upgrade, and not some later restart. */}}
        {{- $_ := set $annotations "checksum/policies" (toJson . | sha256sum) }}
      {{- end }}
      annotations:
        {{- toYaml $annotations | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add .Values.shutdownDelaySeconds 15 }}
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      {{- range $field, $value := pick .Values "priorityClassName" "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
      {{- if $value }}
      {{ $field }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      {{- if not .Values.topologySpreadConstraints }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "kube-retain.selector" . | nindent 14 }}
      {{- end }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      containers:
        - name: kube-retain
          {{- with .Values.image }}
          image: {{ ternary (print .repository "@" .digest) (print .repository ":" (.tag | default $.Chart.AppVersion)) (not (empty .digest)) | quote }}
          imagePullPolicy: {{ .pullPolicy }}
          {{- end }}
          args:
            - serve
            - --listen=[$(POD_IP)]:{{ .Values.port }}
            - --metrics-listen=[$(POD_IP)]:{{ .Values.metricsPort }}
            - --mode={{ .Values.mode }}
            - --shutdown-delay={{ .Values.shutdownDelaySeconds }}s
            - --log-level={{ .Values.log.level }}
            - --log-format={{ .Values.log.format }}
            - --webhook-config={{ $name }}
            - --report-namespace={{ .Release.Namespace }}
            {{- range include "kube-retain.auditOnlyKinds" . | fromJsonArray }}
            - --audit-only-kind={{ print .kind "." .group | trimSuffix "." }}
            {{- end }}
            - --syncer=none
            {{- range include "kube-retain.presets" . | fromJsonArray }}
            - --syncer={{ . }}
            {{- end }}
            {{- range $part := list "user" "group" "manager" }}
            {{- range get $.Values.syncers (print $part "s") | default list }}
            - {{ printf "--syncer-%s=%s" $part (replace "$" "$$" .) | toJson }}
            {{- end }}
            {{- end }}
            {{- range .Values.disabledRules }}
            - --disable-rule={{ . }}
            {{- end }}
            {{- if .Values.baseline }}
            - --baseline-key-secret={{ .Release.Namespace }}/{{ $name }}-baseline-key
            {{- else }}
            - --no-baseline
            {{- end }}
            {{- if not (include "kube-retain.checksMerges" .) }}
            - --no-check-merges
            {{- end }}
            - --max-hold={{ .Values.maxHold }}
            {{- if .Values.retainAutoscaled }}
            - --retain-autoscaled
            {{- end }}
            {{- if .Values.trustLocalAnnotations }}
            - --trust-local-annotations
            {{- end }}
            {{- if not .Values.events }}
            - --no-events
            {{- end }}
            {{- if .Values.policies }}
            - --policy=/etc/kube-retain/policies
            {{- end }}
            {{- if eq $certificates.source "self" }}
            - --cert-secret={{ .Release.Namespace }}/{{ include "kube-retain.secret" . }}
            - --cert-name={{ include "kube-retain.host" . }}
            - --cert-lifetime={{ $certificates.lifetime }}
            - --ca-lifetime={{ $certificates.caLifetime }}
            {{- else }}
            - --tls-cert=/etc/kube-retain/tls/tls.crt
            - --tls-key=/etc/kube-retain/tls/tls.key
            {{- end }}
            {{- if $certificates.clientCA }}
            - --client-ca=/etc/kube-retain/client-ca/ca.crt
            {{- end }}
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
            {{- range .Values.extraEnv }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: webhook, containerPort: {{ .Values.port }}}
            - {name: metrics, containerPort: {{ .Values.metricsPort }}}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      {{- $volumes := dict }}
      {{- if .Values.policies }}
        {{- $_ := set $volumes "policies" (dict "configMap" (dict "name" (print $name "-policies"))) }}
      {{- end }}
      {{- if ne $certificates.source "self" }}
        {{- $_ := set $volumes "tls" (dict "secret" (dict "secretName" (include "kube-retain.secret" .))) }}
      {{- end }}
      {{- if $certificates.clientCA }}
        {{- $_ := set $volumes "client-ca" (dict "configMap" (dict "name" (print $name "-client-ca"))) }}
      {{- end }}
      {{- with $volumes }}
          volumeMounts:
            {{- range $volume, $_ := . }}
            - {name: {{ $volume }}, mountPath: /etc/kube-retain/{{ $volume }}, readOnly: true}
            {{- end }}
      volumes:
        {{- range $volume, $source := . }}
        - {{ merge (dict "name" $volume) $source | toJson }}
        {{- end }}
      {{- end }}
{{- if .Values.podDisruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "kube-retain.metadata" (dict "root" .) | nindent 2 }}
spec:
  maxUnavailable: {{ .Values.podDisruptionBudget.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "kube-retain.selector" . | nindent 6 }}
{{- end }}
