// Package view is all that the engine is shown differently from the truth. The engine has no other way
// to be told these things. A view changes only a pass's private copies, and is never stored.
package view

// table has each view. Its test shows the stock engine's behaviour, and fails once the view is no longer needed.
var table = []struct{ view, shows, because, test string }{
	{"KeepStatus", "a second key for the status", "a spec that does not decode costs the status, and with it every step",
		"TestTheEngineLosesTheStatusOfAMalformedRollout"},
	{"WithoutOurPlugins", "no entry for the OpenShift plugin in its ConfigMap", "it exits when it cannot fetch a plugin, and RolloutManager always lists this one",
		"TestTheEngineExitsOnAPluginThatIsAbsent"},
	{"HideNginx", "no nginx block while it validates, if it would refuse it", "it panics on resource backends, allows one list, and freezes on a missing Ingress",
		"TestBothListsOfIngressesAreValid"},
	{"Services", "a canary Service that needs no move", "it gives a third version the last one's weight, and flips the selector during an abort",
		"TestAThirdVersionGetsOnlyWhatItsStepsGiveIt"},
	{"ReplicaSets", "no sign that the replicas have changed", "it then only scales, calls no router, and stays so while paused",
		"TestAPausedRolloutThatIsResizedIsStillSteered"},
	{"Scaled", "a ReplicaSet at the size that it asked for, while that keeps its pods", "it removes pods in the pass that moves their traffic, and passes no step until they are gone",
		"TestPodsOutliveTheirTraffic"},
	{"Experiment", "no template that is over, and no success without traffic", "an Experiment runs whether or not it has traffic",
		"TestAnExperimentThatGotNoTrafficDoesNotPass"},
	{"NameServices", "each template's Service", "one failed pass loses the name",
		"TestAnExperimentTakesItsSharesWhenItsStatusHasLostTheServices"},
	{"OpenGate", "a stable ReplicaSet with all its pods, until it calls a router", "it passes steps without calling one while stable is short of pods",
		"TestAStepHasItsWeightWhileStableIsShortOfPods"},
	{"Hold", "a step that cannot complete, or a canary with no ready pod", "it asks a router only at a setWeight step, and an error would stop analysis",
		"TestTheEnginePassesAHeaderStepThatIsNotVerified"},
	{"StableWeight", "a higher stable weight in the status", "it scales stable to no pods at full weight, and not up for traffic that is to return",
		"TestStableKeepsAPodAtFullWeight"},
	{"CanaryBelow", "no step at or above an abort's weight", "it never reaches 0 while the canary keeps pods, and restarts the canary when replicas rise",
		"TestAnAbortedVersionStaysAtZeroWhenReplicasRise"},
	{"CanaryScale", "a fixed scale in place of matchTrafficWeight", "it removes the pods that the next weight needs",
		"TestMatchTrafficWeightKeepsThePodsThatTheNextWeightNeeds"},
	{"Message", "its own status.message, without our reason for a hold", "it would write its own back in every pass",
		"TestTheEngineOverwritesAMessageThatIsNotItsOwn"},
}
