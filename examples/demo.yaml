# One Rollout behind five entry points. The Secret web-tls and the Gateway are not here: the demo makes them.
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata:
  name: web
spec:
  replicas: 5
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: example.com/web:v1
          ports:
            - {name: http, containerPort: 8080}
  strategy:
    canary:
      stableService: web
      canaryService: web-canary
      trafficRouting:
        nginx:
          stableIngresses: [public, internal]
        openshift:
          routes: [main-route]
          ingresses: [shop]
        plugins:
          argoproj-labs/gatewayAPI:
            httpRoute: api
      steps:
        - setWeight: 20
        - pause: {}
        - setWeight: 60
        - pause: {}
---
apiVersion: v1
kind: Service
metadata:
  name: web
spec:
  selector: {app: web}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: v1
kind: Service
metadata:
  name: web-canary
spec:
  selector: {app: web}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: public
  annotations:
    nginx.ingress.kubernetes.io/ssl-redirect: "false"
spec:
  ingressClassName: nginx
  tls:
    - {hosts: [www.example.com], secretName: web-tls}
  rules:
    - host: www.example.com
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: web, port: {name: http}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: internal
  annotations:
    nginx.ingress.kubernetes.io/ssl-redirect: "false"
spec:
  ingressClassName: nginx-internal
  tls:
    - {hosts: [internal.example.com], secretName: web-tls}
  rules:
    - host: internal.example.com
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: web, port: {number: 80}}
---
apiVersion: route.openshift.io/v1
kind: Route
metadata:
  name: main-route
spec:
  host: apps.example.com
  to: {kind: Service, name: web}
  port: {targetPort: http}
  tls: {termination: edge, insecureEdgeTerminationPolicy: Allow}
---
# OpenShift generates a Route from this Ingress.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: shop
spec:
  ingressClassName: openshift-default
  tls:
    - {hosts: [shop.example.com], secretName: web-tls}
  rules:
    - host: shop.example.com
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: web, port: {name: http}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: api
spec:
  parentRefs:
    - {namespace: proxies, name: public}
  hostnames: [api.example.com]
  rules:
    - backendRefs:
        - {name: web, port: 80}
