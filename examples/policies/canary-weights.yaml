# A traffic split that a progressive delivery controller shifts. Weights mean something only together, so a route's
# destinations are one value: if the hub changes them too, the split stays and that is reported as held back.
apiVersion: kube-retain.dev/v1alpha1
kind: RetentionPolicy
metadata:
  name: canary-weights
spec:
  targets:
    - {apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute}
    - {apiVersion: networking.istio.io/v1, kind: VirtualService}
  rules:
    - {path: "spec.rules[*].backendRefs", keep: IfLocal, whole: true}
    - {path: "spec.http[*].route", keep: IfLocal, whole: true}
