- op: add
  path: /spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/strategy/properties/canary/properties/trafficRouting/properties/nginx/properties/stableIngressSelector
  value:
    description: Picks further stable Ingresses by label, as they come and go. Those without a path to the stable Service are passed over.
    type: object
    properties: &selector
      matchLabels:
        description: Labels that an object must have.
        type: object
        additionalProperties: {type: string}
      matchExpressions:
        description: Conditions that an object's labels must all meet.
        type: array
        items:
          type: object
          required: [key, operator]
          properties:
            key: {description: The label's key., type: string}
            operator: {description: How the key relates to the values., type: string, enum: [In, NotIn, Exists, DoesNotExist]}
            values: {description: The values for In and NotIn., type: array, items: {type: string}}
- op: add
  path: /spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/strategy/properties/canary/properties/trafficRouting/properties/openshift
  value:
    description: Moves traffic on OpenShift Routes. Give any mix of routes, routeSelector and ingresses.
    type: object
    # A misspelt key reaches the controller, which refuses it by name, where pruning would drop it in silence.
    x-kubernetes-preserve-unknown-fields: true
    properties:
      routes:
        description: Names of Routes in the Rollout's namespace that lead to the stable Service.
        type: array
        items: {type: string}
      routeSelector:
        description: Picks such Routes by label, as they come and go.
        type: object
        properties: *selector
      ingresses:
        description: Names of Ingresses. Every Route that OpenShift generates from them for the stable Service takes part.
        type: array
        items: {type: string}
      disableStickySessions:
        description: Turns the router's cookie off, and balances round robin, while traffic is split.
        type: boolean
      namespace:
        description: Accepted for users of the OpenShift plugin, and ignored as the plugin ignores it.
        type: string
