# Opt in for --proxy.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [service.yaml]
patches:
  - path: role.yaml
    target: {kind: Role|ClusterRole, name: argo-rollouts}
