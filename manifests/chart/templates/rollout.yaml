{{- $name := include "app.name" . }}

{{- /* An Ingress is listed if it is beside the Rollout and has a path to the stable Service. */}}
{{- $listed := dict "nginx" list "openshift" list }}
{{- range .Values.ingresses }}
  {{- $reachesStable := false }}
  {{- range .hosts }}
    {{- range .paths | default (list dict) }}
      {{- if eq (.service | default $name) $name }}{{ $reachesStable = true }}{{ end }}
    {{- end }}
  {{- end }}
  {{- if and $reachesStable (eq (.namespace | default $.Release.Namespace) $.Release.Namespace) }}
    {{- $router := .router | default "nginx" }}
    {{- $_ := set $listed $router (append (get $listed $router) .name) }}
  {{- end }}
{{- end }}
{{- $routes := list }}
{{- range .Values.routes }}{{ $routes = append $routes .name }}{{ end }}

{{- $routing := dict }}
{{- $nginx := deepCopy .Values.nginx }}
{{- with $listed.nginx }}{{ $_ := set $nginx "stableIngresses" (concat . ($nginx.stableIngresses | default list)) }}{{ end }}
{{- if or $nginx.stableIngresses $nginx.stableIngress $nginx.stableIngressSelector }}{{ $_ := set $routing "nginx" $nginx }}{{ end }}
{{- $openshift := deepCopy .Values.openshift }}
{{- with $routes }}{{ $_ := set $openshift "routes" (concat . ($openshift.routes | default list)) }}{{ end }}
{{- with $listed.openshift }}{{ $_ := set $openshift "ingresses" (concat . ($openshift.ingresses | default list)) }}{{ end }}
{{- if not (or $openshift.routes $openshift.ingresses $openshift.routeSelector) }}
{{- else if .Values.openshiftAsPlugin }}{{ $_ := set $routing "plugins" (dict "argoproj-labs/openshift" $openshift) }}
{{- else }}{{ $_ := set $routing "openshift" $openshift }}
{{- end }}
{{- $gateway := deepCopy .Values.gatewayAPI }}
{{- range $key := list "httpRoutes" "grpcRoutes" }}
  {{- range get $.Values $key }}
    {{- $_ := set $gateway $key (append (get $gateway $key | default list) (dict "name" .name "useHeaderRoutes" (dig "useHeaderRoutes" true .))) }}
  {{- end }}
{{- end }}
{{- if or $gateway.httpRoute $gateway.httpRoutes $gateway.httpRouteSelector $gateway.grpcRoute $gateway.grpcRoutes $gateway.grpcRouteSelector }}
  {{- $_ := set $routing "plugins" (merge (dict "argoproj-labs/gatewayAPI" $gateway) ($routing.plugins | default dict)) }}
{{- end }}

{{- $canary := dict "stableService" $name "canaryService" (print $name "-canary") "steps" .Values.steps }}
{{- with $routing }}{{ $_ := set $canary "trafficRouting" . }}{{ end }}
{{- $ports := list }}
{{- range .Values.ports }}{{ $ports = append $ports (dict "name" .name "containerPort" .containerPort) }}{{ end }}
{{- $container := merge (dict "name" $name "image" .Values.image "ports" $ports) .Values.container }}

{{- /* Kubernetes has the sleep action from 1.30, and refuses one that outlasts the grace period. */}}
{{- $sleep := min (.Values.preStopSleepSeconds | default 0) (dig "terminationGracePeriodSeconds" 30 (.Values.pod | default dict)) }}
{{- if and (gt $sleep 0) (not (dig "lifecycle" "preStop" nil $container)) (semverCompare ">=1.30-0" .Capabilities.KubeVersion.Version) }}
  {{- $container = merge $container (dict "lifecycle" (dict "preStop" (dict "sleep" (dict "seconds" $sleep)))) }}
{{- end -}}
apiVersion: argoproj.io/v1alpha1
kind: Rollout
{{ include "app.metadata" (list . (dict "name" $name)) }}
spec:
  {{- if hasKey .Values "replicas" }}
  replicas: {{ int .Values.replicas }}
  {{- end }}
  selector:
    matchLabels: {{ include "app.selector" . }}
  template:
    metadata:
      labels: {{ include "app.selector" . }}
    spec: {{- merge (dict "containers" (list $container)) .Values.pod | toYaml | nindent 6 }}
  strategy:
    canary: {{- merge $canary .Values.canary | toYaml | nindent 6 }}
