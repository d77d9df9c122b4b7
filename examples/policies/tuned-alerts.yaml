# An alert whose threshold or duration was tuned for this cluster. Alerts are known by their names, so the tuning stays
# when Git reorders them, and goes with an alert that Git retires.
apiVersion: kube-retain.dev/v1alpha1
kind: RetentionPolicy
metadata:
  name: tuned-alerts
spec:
  targets:
    - {apiVersion: monitoring.coreos.com/v1, kind: PrometheusRule}
  rules:
    - path: spec.groups[*].rules[*]['expr','for']
