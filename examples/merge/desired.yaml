# What the hub sends now: a new image and more CPU. It knows nothing of the local changes.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: app
          image: nginx:1.28
          resources:
            requests: {cpu: 200m, memory: 256Mi}
