name: a tuned threshold follows its alert, whatever else Git changes
previousObj:
  apiVersion: monitoring.coreos.com/v1
  kind: PrometheusRule
  metadata: {name: shop}
  spec:
    groups:
      - name: shop
        rules:
          - {alert: SlowCart, expr: cart_seconds > 1, labels: {severity: ticket}}
observedObj:
  apiVersion: monitoring.coreos.com/v1
  kind: PrometheusRule
  metadata: {name: shop}
  spec:
    groups:
      - name: shop
        rules:
          - {alert: SlowCart, expr: cart_seconds > 3, labels: {severity: ticket}}
desiredObj:
  apiVersion: monitoring.coreos.com/v1
  kind: PrometheusRule
  metadata: {name: shop}
  spec:
    groups:
      - name: shop
        rules:
          - &new {alert: FailedOrders, expr: failed_orders > 0, labels: {severity: ticket}}
          - {alert: SlowCart, expr: cart_seconds > 1, labels: {severity: page}}
output:
  retained:
    apiVersion: monitoring.coreos.com/v1
    kind: PrometheusRule
    metadata: {name: shop}
    spec:
      groups:
        - name: shop
          rules:
            - *new
            - {alert: SlowCart, expr: cart_seconds > 3, labels: {severity: page}}
---
name: a new alert does not inherit the tuning of a retired one
previousObj: &previous
  apiVersion: monitoring.coreos.com/v1
  kind: PrometheusRule
  metadata: {name: shop}
  spec: {groups: [{name: shop, rules: [{alert: SlowCart, expr: cart_seconds > 1, for: 5m}]}]}
observedObj:
  <<: *previous
  spec: {groups: [{name: shop, rules: [{alert: SlowCart, expr: cart_seconds > 3, for: 5m}]}]}
desiredObj: &desired
  <<: *previous
  spec: {groups: [{name: shop, rules: [{alert: FailedOrders, expr: failed_orders > 0, for: 5m}]}]}
output:
  retained: *desired
