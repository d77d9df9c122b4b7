# A KEDA trigger that was removed or tuned in this cluster, say because its queue does not exist here. Triggers are
# known by their names, or else by their types, so a removed one stays out when Git changes any other field of it.
apiVersion: kube-retain.dev/v1alpha1
kind: RetentionPolicy
metadata:
  name: switched-off-triggers
spec:
  targets:
    - {apiVersion: keda.sh/v1alpha1, kind: ScaledObject}
    - {apiVersion: keda.sh/v1alpha1, kind: ScaledJob}
  rules:
    - path: spec.triggers
