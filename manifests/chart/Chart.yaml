apiVersion: v2
name: rollouts-edge-app
description: An application as a Rollout, behind any number of NGINX Ingresses, OpenShift Routes and Gateway API routes
type: application
version: 0.1.0
