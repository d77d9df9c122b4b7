# What the cluster has. Someone restarted the pods here, and gave them more memory.
# managedFields says who set what. It is cut down to the fields that matter.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  managedFields:
    - manager: karmada-controller-manager
      operation: Update
      apiVersion: apps/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:template:
            f:spec:
              f:containers:
                'k:{"name":"app"}': {".": {}, "f:name": {}, "f:image": {}, "f:resources": {"f:requests": {"f:cpu": {}}}}
    - manager: kubectl
      operation: Update
      apiVersion: apps/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:template:
            f:metadata:
              f:annotations: {"f:kubectl.kubernetes.io/restartedAt": {}}
            f:spec:
              f:containers:
                'k:{"name":"app"}': {"f:resources": {"f:requests": {"f:memory": {}}}}
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
      annotations:
        kubectl.kubernetes.io/restartedAt: "2026-03-01T02:00:00Z"
    spec:
      containers:
        - name: app
          image: nginx:1.27
          resources:
            requests: {cpu: 100m, memory: 1Gi}
