# `make roles` writes this file from the registry of routers.
# Detach a generated Route from its Ingress, and delete it at the end.
- op: add
  path: /rules/-
  value: {apiGroups: [route.openshift.io], resources: [routes], verbs: [delete]}
# Copy a renewed certificate, or patch a Route that has an external one.
- op: add
  path: /rules/-
  value: {apiGroups: [route.openshift.io], resources: [routes/custom-host], verbs: [create]}
