name: a trigger that was removed here stays out while Git changes it and the others
previousObj: &previous
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: worker}
  spec:
    triggers:
      - {type: cpu, metadata: {value: "60"}}
      - {type: kafka, metadata: {lagThreshold: "50"}}
observedObj:
  <<: *previous
  spec:
    triggers:
      - {type: cpu, metadata: {value: "60"}}
desiredObj:
  <<: *previous
  spec:
    triggers:
      - {type: cpu, metadata: {value: "70"}}
      - {type: kafka, metadata: {lagThreshold: "20"}}
output:
  retained:
    <<: *previous
    spec:
      triggers:
        - {type: cpu, metadata: {value: "70"}}
