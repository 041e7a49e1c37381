# The two backends of the marker Ingress: ports of the controller that answer /healthz differently.
apiVersion: v1
kind: Service
metadata:
  name: rollouts-edge-marker
  labels:
    app.kubernetes.io/part-of: argo-rollouts
spec:
  selector:
    app.kubernetes.io/name: argo-rollouts
  ports:
    - {name: healthz, port: 8080, targetPort: healthz}
    - {name: metrics, port: 8090, targetPort: metrics}
