# promtool's unit tests for the chart's alerts. tests/e2e/monitoring.rs renders rules.json beside this file.
rule_files: [rules.json]
tests:
  - name: down only when no replica is ready
    interval: 1m
    input_series:
      - {series: 'kube_retain_ready{pod="a"}', values: 1 1 0x20}
      - {series: 'kube_retain_ready{pod="b"}', values: 1x9 stale}
    alert_rule_test:
      - {alertname: KubeRetainDown, eval_time: 9m}
      - alertname: KubeRetainDown
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No pod is ready, so syncers' writes are not being reviewed."}

  - name: slow once reviews have been slow for ten minutes
    interval: 1m
    input_series:
      - {series: 'kube_retain_review_duration_seconds_bucket{le="0.5"}', values: 0+100x20 2090+90x20}
      - {series: 'kube_retain_review_duration_seconds_bucket{le="1"}', values: 0+100x41}
      - {series: 'kube_retain_review_duration_seconds_bucket{le="+Inf"}', values: 0+100x41}
    alert_rule_test:
      - {alertname: KubeRetainSlow, eval_time: 25m}
      - alertname: KubeRetainSlow
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Reviews take more than half a second, which holds up syncers."}

  - name: denying after one denial, and not for ever
    interval: 1m
    input_series:
      - {series: 'kube_retain_reviews_total{kind="Job",outcome="denied"}', values: 0x9 1x40}
      - {series: 'kube_retain_reviews_total{kind="Job",outcome="patched"}', values: 0+5x50}
      - {series: 'kube_retain_policy_errors_total{policy="jobs"}', values: _x10 1x40}
    alert_rule_test:
      - {alertname: KubeRetainDenying, eval_time: 9m}
      - alertname: KubeRetainDenying
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: warning, kind: Job}
            exp_annotations: {summary: "A failing policy is denying syncers' writes."}
      - {alertname: KubeRetainDenying, eval_time: 40m}

  - name: not denying for a hold, though a policy failed long ago
    interval: 1m
    input_series:
      - {series: 'kube_retain_reviews_total{kind="Job",outcome="denied"}', values: 0x29 1+1x30}
      - {series: 'kube_retain_policy_errors_total{policy="jobs"}', values: 3x49 4x10}
    alert_rule_test:
      - {alertname: KubeRetainDenying, eval_time: 45m}
      - alertname: KubeRetainDenying
        eval_time: 55m
        exp_alerts:
          - exp_labels: {severity: warning, kind: Job}
            exp_annotations: {summary: "A failing policy is denying syncers' writes."}

  - name: held back once for all replicas, through a restart, and for as long as it lasts
    interval: 1m
    input_series:
      - series: 'kube_retain_held_back_since_timestamp_seconds{namespace="shop",kind="Deployment",name="web",pod="a"}'
        values: _x10 600x100 stale
      - series: 'kube_retain_held_back_since_timestamp_seconds{namespace="shop",kind="Deployment",name="web",pod="b"}'
        values: _x10 600x100 stale 600x100 stale
    alert_rule_test:
      - {alertname: KubeRetainHeldBack, eval_time: 9m}
      - alertname: KubeRetainHeldBack
        eval_time: 11m
        exp_alerts: &held-back
          - exp_labels: {severity: warning, namespace: shop, kind: Deployment, name: web}
            exp_annotations:
              summary: A local value in Deployment shop/web holds back a change from the hub. `kube-retain status` shows which.
      - {alertname: KubeRetainHeldBack, eval_time: 111m, exp_alerts: *held-back}
      - {alertname: KubeRetainHeldBack, eval_time: 200m, exp_alerts: *held-back}
      - {alertname: KubeRetainHeldBack, eval_time: 216m}

  - name: kept too long only past the set age
    interval: 1m
    input_series:
      - {series: 'kube_retain_kept_since_timestamp_seconds{kind="ClusterRole",name="old"}', values: 0x200}
      - {series: 'kube_retain_kept_since_timestamp_seconds{kind="ClusterRole",name="new"}', values: 3600x200}
    alert_rule_test:
      - {alertname: KubeRetainKeptTooLong, eval_time: 119m}
      - alertname: KubeRetainKeptTooLong
        eval_time: 125m
        exp_alerts:
          - exp_labels: {severity: info, kind: ClusterRole, name: old}
            exp_annotations: {summary: ClusterRole old has kept a local change for over 2h. Export it or release it.}

  - name: expiring in the last week of any replica's certificate
    interval: 1m
    input_series:
      - {series: 'kube_retain_certificate_expiry_timestamp_seconds{pod="a"}', values: 606600x60}
      - {series: 'kube_retain_certificate_expiry_timestamp_seconds{pod="b"}', values: 9000000x60}
    alert_rule_test:
      - {alertname: KubeRetainCertificateExpiring, eval_time: 29m}
      - alertname: KubeRetainCertificateExpiring
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "A pod's certificate expires within a week."}

  - name: no syncer writes until the first one
    interval: 1h
    input_series:
      - {series: 'kube_retain_reviews_total{writer="syncer"}', values: 0x29 1x5}
      - {series: 'kube_retain_reviews_total{writer="local"}', values: 0+9x35}
    alert_rule_test:
      - {alertname: KubeRetainNoSyncerWrites, eval_time: 20h}
      - alertname: KubeRetainNoSyncerWrites
        eval_time: 25h
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "No syncer's write has been seen. The syncer may run under another name."}
      - {alertname: KubeRetainNoSyncerWrites, eval_time: 31h}

  - name: reverting only where it goes on
    interval: 1m
    input_series:
      - {series: 'kube_retain_reverted_total{kind="Deployment"}', values: 0+1x60}
      - {series: 'kube_retain_reverted_total{kind="StatefulSet"}', values: 0 1x60}
    alert_rule_test:
      - alertname: KubeRetainReverting
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: info, kind: Deployment}
            exp_annotations: {summary: "Syncers keep overwriting local fields."}
