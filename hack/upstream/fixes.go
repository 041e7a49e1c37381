package main

// Each place is a declaration's name, and identifiers that one statement in it mentions.

var (
	reconcileTraffic = inPass("reconcileTrafficRouting")
	abortWeight      = declaration{"utils/replicaset", "GetDesiredCanaryWeight"}
	buildCanary      = declaration{"rollout/trafficrouting/nginx", "Reconciler.buildCanaryIngress"}
)

func inPass(method string) declaration { return declaration{"rollout", "rolloutContext." + method} }

// fixes are to the engine alone. Each applies by itself, and no two touch neighbouring lines.
func fixes() []commit {
	return []commit{
		{"resource-backend", []change{
			declaration{"utils/ingress", "hasIngressRuleWithService"}.readServiceNameWith("BackendServiceName"),
			declaration{"utils/ingress", "indexPathByService"}.readServiceNameWith("BackendServiceName"),
			declaration{"utils/ingress", "Ingress.SortHttpPaths"}.readServiceNameWith("BackendServiceName"),
			buildCanary.readServiceNameWith("ingressutil.BackendServiceName"),
			buildCanary.insertAfter("ingressRule DeepCopy", "if ingressRule.HTTP == nil {\ncontinue\n}"),
		}},
		{"abort-selector-flap", []change{
			inPass("reconcileStableAndCanaryService").insertBefore("IsDynamicallyRollingBackToStable",
				"if c.pauseContext != nil && c.pauseContext.IsAborted() {\n// reconcileTrafficRouting moves the canary Service to stable, once its weight is off.\nreturn nil\n}\n"),
		}},
		{"abort-with-min-pods", []change{
			abortWeight.insertAfter("trafficWeightToReplicas", "stepReplicas = CheckMinPodsPerReplicaSet(rollout, stepReplicas)"),
		}},
		{"rollback-weight", []change{
			reconcileTraffic.insertAfter("desiredWeight step", "desiredWeight = c.limitRollbackWeight(desiredWeight)"),
		}},
		{"step-without-traffic", []change{
			declaration{"rollout", "rolloutContext"}.addField("// routingDeferred is whether this pass left the traffic routers alone, since stable is short of pods.\nroutingDeferred bool"),
			reconcileTraffic.narrow("checkReplicasAvailable", "c.deferRouting(desiredWeight)"),
			inPass("completedCurrentCanaryStep").insertAfter("GetCurrentCanaryStep", "if c.routingDeferred && movesTraffic(currentStep) {\nreturn false\n}"),
		}},
		{"experiment-service-name", []change{
			declaration{"experiments", "experimentContext.createTemplateService"}.insertBefore("svc len",
				"if svc != nil {\n// The status that had these may never have been stored.\ntemplateStatus.ServiceName, templateStatus.PodTemplateHash = svc.Name, podTemplateHash\n}"),
		}},
		{"empty-stable-service", []change{
			inPass("reconcileCanaryStableReplicaSet").insertAfter("CalculateReplicaCountsForTrafficRoutedCanary",
				"desiredStableRSReplicaCount = max(desiredStableRSReplicaCount, c.fewestStablePods())"),
		}},
	}
}
