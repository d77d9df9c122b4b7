{{- /*
Sends the right to try updates only to the members that also get its guard.

Every Kubernetes version has ClusterRoleBindings, so a propagation policy would send them to a member before 1.30 too,
where no ValidatingAdmissionPolicy limits them to dry runs. Karmada schedules an object only to members that serve its
kind, and sends its dependencies to the same members. So the ClusterRoleBindings travel as dependencies of the guard.
*/}}
{{- if and .Values.karmada.hub (include "kube-retain.checksMerges" .) }}
{{- $name := include "kube-retain.name" . }}
# Helm creates a List's items in order. Karmada does not come back to a binding that it saw before the script.
apiVersion: v1
kind: List
metadata:
  name: {{ $name }}-checks
items:
  - apiVersion: config.karmada.io/v1alpha1
    kind: ResourceInterpreterCustomization
    metadata:
      {{- include "kube-retain.metadata" (dict "root" . "suffix" "-checks" "clusterScoped" true) | nindent 6 }}
    spec:
      target: {apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding}
      customizations:
        dependencyInterpretation:
          luaScript: |
            function GetDependencies(guard)
              if guard.metadata.name ~= "{{ $name }}" then
                return {}
              end
              return {
                {apiVersion = "admissionregistration.k8s.io/v1", kind = "ValidatingAdmissionPolicy", name = "{{ $name }}"},
                {apiVersion = "rbac.authorization.k8s.io/v1", kind = "ClusterRoleBinding", name = "{{ $name }}-dry-runs"},
                {apiVersion = "rbac.authorization.k8s.io/v1", kind = "ClusterRoleBinding", name = "{{ $name }}-more-dry-runs"},
              }
            end
  # A propagation policy would give the guard a ClusterResourceBinding, whose dependencies Karmada does not follow.
  - apiVersion: work.karmada.io/v1alpha2
    kind: ResourceBinding
    metadata:
      {{- /* The scheduler ignores a binding that has neither a propagation policy nor this label. */}}
      {{- $labels := dict "binding.karmada.io/managed-by" "kube-retain" }}
      {{- include "kube-retain.metadata" (dict "root" . "suffix" "-checks" "labels" $labels) | nindent 6 }}
    spec:
      resource: {apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, name: {{ $name }}}
      placement: {{ include "kube-retain.placement" . }}
      conflictResolution: Overwrite
      propagateDeps: true
{{- end }}
