# The Rollout and the stable Service have this name, and the canary Service adds -canary. Empty means the release's name.
name: ""
# Required.
image: ""
replicas: 3
# Each port is on the container and on both Services. Paths and Routes use the first by default.
ports:
  - {name: http, port: 80, containerPort: 8080}
# Further fields of the container, such as env, resources and probes, and of the pod's spec.
container: {}
pod: {}
# How long a deleted pod goes on serving, so that proxies can drop it first. 0 or a preStop hook of your own turns it off.
preStopSleepSeconds: 10

steps:
  - setWeight: 20
  - pause: {}
# Further fields of strategy.canary, such as dynamicStableScale or analysis.
canary: {}
# Further fields of trafficRouting.nginx, of trafficRouting.openshift and of the Gateway API's block.
nginx: {}
openshift: {}
gatewayAPI: {}
# Writes the openshift block under plugins, for a cluster with the stock CRD.
openshiftAsPlugin: false

# - name: public
#   className: nginx
#   router: nginx            # or openshift, for an Ingress that OpenShift makes Routes from
#   namespace: gateway       # an Ingress in another namespace is left out of the Rollout's list
#   annotations: {}
#   labels: {}
#   tls: [{hosts: [www.example.com], secretName: web-tls}]
#   hosts:
#     - host: www.example.com
#       paths:
#         - {path: /, pathType: Prefix}                           # to the stable Service's first port
#         - {path: /docs, pathType: Exact, service: docs, port: 80}  # a port is a name or a number
ingresses: []

# - name: main
#   host: apps.example.com
#   path: /
#   targetPort: http
#   tls: {termination: edge}
#   annotations: {}
#   labels: {}
routes: []

# - name: web
#   parentRefs: [{name: public, namespace: gateway}]
#   hostnames: [www.example.com]
#   port: 80                 # of the stable Service; the first by default
#   useHeaderRoutes: true
#   annotations: {}
#   labels: {}
#   rules:                   # as in the route; one without backendRefs leads to the stable Service
#     - matches: [{path: {value: /}}]
httpRoutes: []
grpcRoutes: []

# Further objects, rendered as they are. They are not templates.
extraObjects: []
