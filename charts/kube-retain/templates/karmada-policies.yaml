{{- /*
Sends the hub's RetentionPolicies to the members, also to one that joins later.

Karmada's scheduler passes over a member that lacks a kind's CRD, and does not look again when the CRD arrives. A dependency
never meets the scheduler. So the policies are also dependencies of an empty Role, which any member can have at once.
Karmada allows one dependency script for each kind, and a hub is unlikely to have one for Roles.

These objects stay after an uninstall, or Karmada would delete the policies in the members. As with the CRDs, their name
does not depend on the release's, so that another release can adopt them.
*/}}
{{- if .Values.karmada.hub }}
{{- $name := "retentionpolicies.kube-retain.dev" }}
{{- /* Helm 3 adopts a custom resource without updating it, so the policies would go to the earlier release's members. */}}
{{- if and .Release.IsInstall (hasPrefix "v3." .Capabilities.HelmVersion.Version) }}
  {{- with lookup "policy.karmada.io/v1alpha1" "ClusterPropagationPolicy" "" $name }}
    {{- $earlier := dig "spec" "placement" "clusterAffinity" dict . }}
    {{- range list "clusterNames" "exclude" "labelSelector" "fieldSelector" }}
      {{- if not (deepEqual (get $earlier . | default "") (get ($.Values.karmada.clusterAffinity | default dict) . | default "")) }}
        {{- fail (printf "an earlier release left the ClusterPropagationPolicy %s, which Helm 3 cannot change while it installs: install with --set-json 'karmada.clusterAffinity=%s', and then upgrade" $name (toJson $earlier)) }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}
apiVersion: config.karmada.io/v1alpha1
kind: ResourceInterpreterCustomization
metadata:
  name: {{ $name }}
  labels:
    app.kubernetes.io/name: kube-retain
  annotations:
    # Helm creates a hook first. Karmada does not come back to a Role that it saw before the script.
    helm.sh/hook: pre-install,pre-upgrade
spec:
  target: {apiVersion: rbac.authorization.k8s.io/v1, kind: Role}
  customizations:
    dependencyInterpretation:
      luaScript: |
        function GetDependencies(role)
          if role.metadata.name ~= "{{ $name }}" then
            return {}
          end
          -- Karmada puts this label on all that one ClusterPropagationPolicy claims. A RetentionPolicy that another
          -- one has claimed goes only where that one says.
          local claim = "clusterpropagationpolicy.karmada.io/permanent-id"
          local id = assert(role.metadata.labels[claim], "no ClusterPropagationPolicy has claimed the Role yet")
          return {
            {apiVersion = "kube-retain.dev/v1alpha1", kind = "RetentionPolicy", labelSelector = {matchLabels = {[claim] = id}}},
          }
        end
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  # With the release's other labels, its PropagationPolicy would claim the Role.
  labels:
    app.kubernetes.io/name: kube-retain
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
---
apiVersion: policy.karmada.io/v1alpha1
kind: ClusterPropagationPolicy
metadata:
  name: {{ $name }}
  labels:
    app.kubernetes.io/name: kube-retain
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  placement: {{ include "kube-retain.placement" . }}
  conflictResolution: Overwrite
  propagateDeps: true
  resourceSelectors:
    - {apiVersion: kube-retain.dev/v1alpha1, kind: RetentionPolicy}
    - {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, namespace: {{ .Release.Namespace | quote }}, name: {{ $name }}}
{{- end }}
