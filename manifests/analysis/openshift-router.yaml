# The share of the canary's responses through OpenShift's router that are a 5xx. The router drops this series past 500 servers.
# OpenShift's own Prometheus renames its labels to exported_namespace and exported_service, so both forms are read.
apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata:
  name: openshift-router-error-rate
spec:
  args:
    - name: prometheus # its URL
    - name: namespace
    - name: canary-service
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
              increase(haproxy_server_http_responses_total{namespace="{{args.namespace}}", service="{{args.canary-service}}", code="5xx"}[{{args.window}}]) or
              increase(haproxy_server_http_responses_total{exported_namespace="{{args.namespace}}", exported_service="{{args.canary-service}}", code="5xx"}[{{args.window}}])
            ) or vector(0)) / (sum(
              increase(haproxy_server_http_responses_total{namespace="{{args.namespace}}", service="{{args.canary-service}}"}[{{args.window}}]) or
              increase(haproxy_server_http_responses_total{exported_namespace="{{args.namespace}}", exported_service="{{args.canary-service}}"}[{{args.window}}])
            ) >= {{args.min-requests}} > 0)
