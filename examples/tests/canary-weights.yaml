name: a shifted split stays while the rest of its route changes
previousObj:
  apiVersion: networking.istio.io/v1
  kind: VirtualService
  metadata: {name: web}
  spec:
    http:
      - name: main
        timeout: 5s
        route: &hubs [{destination: {host: stable}, weight: 100}, {destination: {host: canary}, weight: 0}]
desiredObj:
  apiVersion: networking.istio.io/v1
  kind: VirtualService
  metadata: {name: web}
  spec:
    http:
      - {name: main, timeout: 9s, route: *hubs}
observedObj:
  apiVersion: networking.istio.io/v1
  kind: VirtualService
  metadata: {name: web}
  spec:
    http:
      - name: main
        timeout: 5s
        route: &shifted [{destination: {host: stable}, weight: 80}, {destination: {host: canary}, weight: 20}]
output:
  retained:
    apiVersion: networking.istio.io/v1
    kind: VirtualService
    metadata: {name: web}
    spec:
      http:
        - {name: main, timeout: 9s, route: *shifted}
---
name: a split that both sides changed stays whole, so its weights still add up
previousObj:
  apiVersion: gateway.networking.k8s.io/v1
  kind: HTTPRoute
  metadata: {name: web}
  spec:
    rules:
      - matches: [{path: {value: /}}]
        backendRefs: [{name: stable, weight: 100}, {name: canary, weight: 0}]
desiredObj:
  apiVersion: gateway.networking.k8s.io/v1
  kind: HTTPRoute
  metadata: {name: web}
  spec:
    rules:
      - matches: [{path: {value: /}}]
        backendRefs: [{name: stable, weight: 90}, {name: canary, weight: 0}, {name: next, weight: 10}]
observedObj: &observed
  apiVersion: gateway.networking.k8s.io/v1
  kind: HTTPRoute
  metadata: {name: web}
  spec:
    rules:
      - matches: [{path: {value: /}}]
        backendRefs: [{name: stable, weight: 80}, {name: canary, weight: 20}]
output:
  retained: *observed
---
name: weights that nobody shifted follow the hub
previousObj: &previous
  apiVersion: gateway.networking.k8s.io/v1
  kind: HTTPRoute
  metadata: {name: web}
  spec:
    rules:
      - backendRefs: [{name: stable, port: 80, weight: 100}, {name: canary, port: 80, weight: 0}]
desiredObj: &desired
  apiVersion: gateway.networking.k8s.io/v1
  kind: HTTPRoute
  metadata: {name: web}
  spec:
    rules:
      - backendRefs: [{name: stable, port: 80, weight: 50}, {name: canary, port: 80, weight: 50}]
observedObj: *previous
output:
  retained: *desired
