# The application's own Deployment. Only the label and the volume are there for Sidepost.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: orders
  labels:
    sidepost: enabled
spec:
  replicas: 2
  selector:
    matchLabels: {app: orders}
  template:
    metadata:
      labels: {app: orders}
    spec:
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: orders
          image: registry.example.com/sidepost-demo:0.2.0
          args: [orders.py, serve]
          env:
            - name: DATABASE_URL
              valueFrom:
                secretKeyRef: {name: orders, key: database-url}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
      volumes:
        - name: sidepost-secrets
          secret: {secretName: orders}
