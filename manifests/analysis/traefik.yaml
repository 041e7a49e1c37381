# The share of the canary's requests that get a 5xx from Traefik, through its Gateway provider or its NGINX provider.
# From 3.7.6 the Gateway provider puts the route and the Gateway before a Service's name, and its index after it.
# The Prometheus Operator may rename the label "service" to exported_service, so both forms are read.
apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata:
  name: traefik-error-rate
spec:
  args:
    - name: prometheus # its URL
    - name: namespace
    - name: canary-service
    # The next three are for the NGINX provider, which names a canary after the stable Ingress and Service.
    - {name: stable-service, value: ""}
    - {name: ingress, value: "[a-z0-9]+"} # needed only for a name with a hyphen or a dot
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
              increase(traefik_service_requests_total{service=~"((http|grpc)route-.+-svc-)?{{args.namespace}}-{{args.canary-service}}-(http-)?[0-9]+(-grpc)?@kubernetesgateway|{{args.namespace}}-({{args.ingress}})-{{args.stable-service}}-({{args.port}})-canary@kubernetesingressnginx", code=~"5.."}[{{args.window}}]) or
              increase(traefik_service_requests_total{exported_service=~"((http|grpc)route-.+-svc-)?{{args.namespace}}-{{args.canary-service}}-(http-)?[0-9]+(-grpc)?@kubernetesgateway|{{args.namespace}}-({{args.ingress}})-{{args.stable-service}}-({{args.port}})-canary@kubernetesingressnginx", code=~"5.."}[{{args.window}}])
            ) or vector(0)) / (sum(
              increase(traefik_service_requests_total{service=~"((http|grpc)route-.+-svc-)?{{args.namespace}}-{{args.canary-service}}-(http-)?[0-9]+(-grpc)?@kubernetesgateway|{{args.namespace}}-({{args.ingress}})-{{args.stable-service}}-({{args.port}})-canary@kubernetesingressnginx"}[{{args.window}}]) or
              increase(traefik_service_requests_total{exported_service=~"((http|grpc)route-.+-svc-)?{{args.namespace}}-{{args.canary-service}}-(http-)?[0-9]+(-grpc)?@kubernetesgateway|{{args.namespace}}-({{args.ingress}})-{{args.stable-service}}-({{args.port}})-canary@kubernetesingressnginx"}[{{args.window}}])
            ) >= {{args.min-requests}} > 0)
