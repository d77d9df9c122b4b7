{{- $common := include "kube-retain.mutatingEntry" (dict "root" .) }}
{{- $onlyInMembers := include "kube-retain.onlyInMembers" . }}
{{- $isSyncer := include "kube-retain.isSyncer" . }}
{{- $isLeftToRegistered := include "kube-retain.isLeftToRegistered" . }}
{{- $isOurCheck := include "kube-retain.isDryRunBy" (list "kube-retain-check") }}
{{- $isOutdated := "has(object.metadata.resourceVersion) && object.metadata.resourceVersion != oldObject.metadata.resourceVersion" }}
{{- $diffCachers := include "kube-retain.diffCachers" . | fromJsonArray }}
{{- $isCachedDryRun := include "kube-retain.isDryRunBy" $diffCachers }}
{{- $newBaseline := include "kube-retain.baselineOf" "object" }}
{{- $oldBaseline := include "kube-retain.baselineOf" "oldObject" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "kube-retain.webhookMetadata" . | nindent 2 }}
webhooks:
  {{- /*
  Each entry comes twice. The first is sent the chart's kinds. Its `.registered` twin has no rules here: the replicas set
  them, for the kinds of policies and holds.
  */}}
  {{- range $isRegistered := list false true }}
  {{- $suffix := ternary ".registered" "" $isRegistered }}

  # Merges a syncer's update. Only this entry fails closed: a syncer tries again, whereas a lost value is lost for good.
  # It also takes our own dry run of a merge if the object has changed since, and gives that the stored resourceVersion.
  - name: retain{{ $suffix }}.kube-retain.dev
    failurePolicy: {{ if eq $.Values.mode "audit" }}Ignore{{ else }}{{ $.Values.webhook.failurePolicy }}{{ end }}
    {{- $common | nindent 4 }}
    {{- if not $isRegistered }}
    {{- include "kube-retain.webhookRules" (dict "root" $ "operations" (list "UPDATE")) | nindent 4 }}
    {{- end }}
    matchConditions:
      {{- $onlyInMembers | nindent 6 }}
      - name: by-a-syncer-or-our-outdated-check
        expression: {{ printf "%s || %s && %s" $isSyncer $isOurCheck $isOutdated | quote }}
      {{- if $diffCachers }}
      - name: no-cached-dry-run
        expression: {{ print "!" $isCachedDryRun | quote }}
      {{- end }}
      {{- if $isRegistered }}
      - name: not-the-charts-kind
        expression: {{ quote $isLeftToRegistered }}
      {{- end }}

  # Notes who changed a synced object, warns a person whose change no rule keeps, and gives the object its first baseline.
  # People and controllers wait for this entry, so it has only a second.
  - name: local{{ $suffix }}.kube-retain.dev
    failurePolicy: Ignore
    {{- include "kube-retain.mutatingEntry" (dict "root" $ "timeoutSeconds" 1) | nindent 4 }}
    {{- if not $isRegistered }}
    {{- include "kube-retain.webhookRules" (dict "root" $ "operations" (list "UPDATE")) | nindent 4 }}
    {{- end }}
    matchConditions:
      {{- $onlyInMembers | nindent 6 }}
      - name: a-local-update
        expression: {{ printf "!(%s)" $isSyncer | quote }}
      - name: not-our-own-check
        expression: {{ print "!" $isOurCheck | quote }}
      {{- /* A wildcard in webhook.extraRules would bring each status write, and the replicas' own reports. */}}
      - name: no-subresource-and-not-our-kind
        expression: "(!has(request.subResource) || request.subResource == '') && request.resource.group != 'kube-retain.dev'"
      {{- if $.Values.baseline }}
      - name: not-for-the-next-entry
        expression: {{ printf "%s in [[], %s]" $oldBaseline $newBaseline | quote }}
      {{- end }}
      {{- with (include "kube-retain.syncers" $ | fromJson).managers }}
      - name: of-a-synced-object
        expression: {{ printf "%s + %s != [] || %s" $oldBaseline $newBaseline (include "kube-retain.isManagedBy" .) | quote }}
      {{- end }}
      {{- if $isRegistered }}
      - name: not-the-charts-kind
        expression: {{ quote $isLeftToRegistered }}
      {{- end }}

  {{- if $.Values.baseline }}
  # Writes the first baseline when a syncer creates an object, and puts back one that a local write alters.
  - name: baseline{{ $suffix }}.kube-retain.dev
    failurePolicy: Ignore
    {{- $common | nindent 4 }}
    {{- if not $isRegistered }}
    {{- include "kube-retain.webhookRules" (dict "root" $ "operations" (list "CREATE" "UPDATE")) | nindent 4 }}
    {{- end }}
    matchConditions:
      {{- $onlyInMembers | nindent 6 }}
      - name: a-create-or-an-altered-baseline
        expression: {{ printf "request.operation == 'CREATE' || !(%s in [[], %s])" $oldBaseline $newBaseline | quote }}
      - name: a-syncers-create-or-a-local-update
        expression: {{ printf "request.operation == ((%s) ? 'CREATE' : 'UPDATE')" $isSyncer | quote }}
      - name: not-our-own-check
        expression: {{ print "!" $isOurCheck | quote }}
      {{- if $isRegistered }}
      - name: not-the-charts-kind
        expression: {{ quote $isLeftToRegistered }}
      {{- end }}
  {{- else }}
  # Refuses a creation in which an exported override has missed its item. With baselines, their entry does that too.
  - name: overrides{{ $suffix }}.kube-retain.dev
    failurePolicy: Ignore
    {{- $common | nindent 4 }}
    {{- if not $isRegistered }}
    {{- include "kube-retain.webhookRules" (dict "root" $ "operations" (list "CREATE")) | nindent 4 }}
    {{- end }}
    matchConditions:
      {{- $onlyInMembers | nindent 6 }}
      - name: by-a-syncer
        expression: {{ quote $isSyncer }}
      - name: marked-by-an-override
        expression: "has(object.metadata.annotations) && object.metadata.annotations.exists(key, key.startsWith('kube-retain.dev/override-'))"
      {{- if $isRegistered }}
      - name: not-the-charts-kind
        expression: {{ quote $isLeftToRegistered }}
      {{- end }}
  {{- end }}

  # Refuses the deletion of a held object.
  - name: deletes{{ $suffix }}.kube-retain.dev
    failurePolicy: Ignore
    {{- $common | nindent 4 }}
    {{- if not $isRegistered }}
    {{- include "kube-retain.webhookRules" (dict "root" $ "operations" (list "DELETE")) | nindent 4 }}
    {{- end }}
    matchConditions:
      {{- $onlyInMembers | nindent 6 }}
      - name: by-a-syncer
        expression: {{ quote $isSyncer }}
      {{- if $isRegistered }}
      - name: not-the-charts-kind
        expression: {{ quote $isLeftToRegistered }}
      {{- end }}

  {{- if $diffCachers }}
  # Takes Argo CD's dry runs. It caches a failed one as "no difference", and then never deploys the commit.
  - name: dry-runs{{ $suffix }}.kube-retain.dev
    failurePolicy: Ignore
    {{- $common | nindent 4 }}
    {{- if not $isRegistered }}
    {{- include "kube-retain.webhookRules" (dict "root" $ "operations" (list "UPDATE")) | nindent 4 }}
    {{- end }}
    matchConditions:
      {{- $onlyInMembers | nindent 6 }}
      - name: a-cached-dry-run
        expression: {{ quote $isCachedDryRun }}
      - name: by-a-syncer
        expression: {{ quote $isSyncer }}
      {{- if $isRegistered }}
      - name: not-the-charts-kind
        expression: {{ quote $isLeftToRegistered }}
      {{- end }}
  {{- end }}
  {{- end }}
