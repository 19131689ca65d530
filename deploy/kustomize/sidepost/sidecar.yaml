apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    metadata:
      labels:
        sidepost: enabled
    spec:
      # 30 s for the application, then Sidepost's shutdown_timeout of 25 s, and a margin of 5 s.
      terminationGracePeriodSeconds: 60
      initContainers:
        - name: sidepost
          image: sidepost:0.2.0
          # A native sidecar: it starts before the application and stops after it.
          restartPolicy: Always
          ports:
            - name: sidepost
              containerPort: 9420
          # Five minutes for Postgres to start and for a migration to finish.
          startupProbe:
            httpGet: {path: /readyz, port: 9420}
            periodSeconds: 1
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /readyz, port: 9420}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /livez, port: 9420}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {memory: 256Mi}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: sidepost-topology, mountPath: /etc/sidepost, readOnly: true}
            - {name: sidepost-secrets, mountPath: /run/secrets/sidepost, readOnly: true}
      volumes:
        - name: sidepost-topology
          configMap: {name: sidepost}
