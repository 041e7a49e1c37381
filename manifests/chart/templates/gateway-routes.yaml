{{- range $kind, $routes := dict "HTTPRoute" .Values.httpRoutes "GRPCRoute" .Values.grpcRoutes }}
{{- range $routes }}
{{- $stable := dict "name" (include "app.name" $) "port" (int (.port | default (first $.Values.ports).port)) }}
---
apiVersion: gateway.networking.k8s.io/v1
kind: {{ $kind }}
{{ include "app.metadata" (list $ .) }}
spec:
  parentRefs: {{ toJson .parentRefs }}
  {{- with .hostnames }}
  hostnames: {{ toJson . }}
  {{- end }}
  rules:
    {{- range .rules | default (list dict) }}
    - {{ merge (deepCopy .) (dict "backendRefs" (list $stable)) | toJson }}
    {{- end }}
{{- end }}
{{- end }}
