# The share of the canary's requests that get a 5xx from ingress-nginx. Run it with --enable-metrics.
# Its series carry the stable Ingress's name. Only the label "canary", NAMESPACE-SERVICE-PORT, tells the versions apart.
apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata:
  name: ingress-nginx-error-rate
spec:
  args:
    - name: prometheus # its URL
    - name: namespace
    - name: canary-service
    - {name: port, value: "[a-z0-9]+"} # as the Ingress names it; needed only for a name with a hyphen
    - {name: max-error-rate, value: "0.05"}
    - {name: min-requests, value: "10"} # in one window
    - {name: window, value: 2m} # at least four scrapes
    - {name: count, value: "3"}
  metrics:
    - name: error-rate
      # The first window must not reach back to an earlier canary.
      initialDelay: "{{args.window}}"
      interval: "{{args.window}}"
      count: "{{args.count}}"
      # With too few requests there is no result. That meets neither condition, so it is inconclusive and the release pauses.
      successCondition: len(result) == 1 && result[0] <= {{args.max-error-rate}}
      failureCondition: len(result) == 1 && result[0] > {{args.max-error-rate}}
      provider:
        prometheus:
          address: "{{args.prometheus}}"
          query: |
            (sum(
              increase(nginx_ingress_controller_requests{canary=~"{{args.namespace}}-{{args.canary-service}}-({{args.port}})", status=~"5.."}[{{args.window}}])
            ) or vector(0)) / (sum(
              increase(nginx_ingress_controller_requests{canary=~"{{args.namespace}}-{{args.canary-service}}-({{args.port}})"}[{{args.window}}])
            ) >= {{args.min-requests}} > 0)
