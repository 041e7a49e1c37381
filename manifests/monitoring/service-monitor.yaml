# Has the Prometheus Operator scrape the controller.
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: rollouts-edge
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: argo-rollouts-metrics}
  endpoints:
    - port: metrics
      # Without this, a Rollout's namespace would be renamed to exported_namespace.
      honorLabels: true
