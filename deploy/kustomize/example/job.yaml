# When the application ends, the sidecar sends what it committed, and the Job completes.
apiVersion: batch/v1
kind: Job
metadata:
  name: place-order
  labels:
    sidepost: enabled
spec:
  template:
    spec:
      restartPolicy: Never
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: orders
          image: registry.example.com/sidepost-demo:0.2.0
          args: [orders.py, place, "1", "2500", good]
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
