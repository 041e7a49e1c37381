# Has the Prometheus Operator scrape the controller.
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: rollouts-edge
spec:
  selector:
    matchExpressions:
      # The stock manifests give the metrics Service the first name, and the official Helm chart the second.
      - {key: app.kubernetes.io/name, operator: In, values: [argo-rollouts-metrics, argo-rollouts]}
  endpoints:
    - port: metrics
      # Without this, a Rollout's namespace would be renamed to exported_namespace.
      honorLabels: true
