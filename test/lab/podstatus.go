package lab

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The lab runs no image. What a pod's first container would do is read off its spec, here.

const forever = 100 * 365 * 24 * time.Hour

var (
	// unpullable matches the names that tests give to an image which no registry has.
	unpullable  = regexp.MustCompile(`does-not-exist|error$`)
	sleepOrExit = regexp.MustCompile(`\b(sleep|exit) +(\w+)`)
)

// script returns how long a command runs, and its exit code. It knows sleep and exit, alone or in a shell.
func script(command []string) (runs time.Duration, code int32) {
	for _, call := range sleepOrExit.FindAllStringSubmatch(strings.Join(command, " "), -1) {
		number, err := strconv.ParseInt(strings.TrimSuffix(call[2], "s"), 10, 32)
		switch {
		case call[1] == "exit":
			return runs, int32(number)
		case err != nil:
			return forever, 0 // such as infinity, or 365d
		}
		runs += time.Duration(number) * time.Second
	}
	return runs, 0
}

func hookTime(hook *corev1.LifecycleHandler) (runs time.Duration) {
	if hook != nil && hook.Exec != nil {
		runs, _ = script(hook.Exec.Command)
	}
	return runs
}

// containerAt returns a container's state at an age, whether it is ready, and the age at which that next changes.
func containerAt(container corev1.Container, warmUp, age time.Duration) (state corev1.ContainerState, ready bool, next time.Duration) {
	if unpullable.MatchString(container.Image) {
		// A registry takes longer to refuse an image than a node takes to start one that it has.
		if pulling := 4 * warmUp; age < pulling {
			return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}}, false, pulling
		}
		return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ErrImagePull"}}, false, forever
	}
	runs, code := forever, int32(0)
	if len(container.Command) > 0 {
		const cannotStart = 128
		if code, runs = cannotStart, 0; slices.Contains([]string{"sh", "bash", "sleep"}, path.Base(container.Command[0])) {
			runs, code = script(slices.Concat(container.Command, container.Args))
		}
	}
	if age >= runs {
		return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code}}, false, forever
	}
	if container.Lifecycle != nil {
		warmUp += hookTime(container.Lifecycle.PostStart)
	}
	if probe := container.ReadinessProbe; probe != nil {
		warmUp = max(warmUp, time.Duration(probe.InitialDelaySeconds)*time.Second)
	}
	state.Running = &corev1.ContainerStateRunning{}
	if age < warmUp {
		return state, false, min(warmUp, runs)
	}
	return state, true, runs
}

func hasCondition(pod *corev1.Pod, kind corev1.PodConditionType) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind && c.Status == corev1.ConditionTrue })
}

func gatesOpen(pod *corev1.Pod) bool {
	return !slices.ContainsFunc(pod.Spec.ReadinessGates, func(gate corev1.PodReadinessGate) bool { return !hasCondition(pod, gate.ConditionType) })
}

// podStatus returns a pod's status for its container's state. Conditions that others have set stay.
func podStatus(pod *corev1.Pod, address string, state corev1.ContainerState, ready bool) corev1.PodStatus {
	status := *pod.Status.DeepCopy()
	status.Phase, status.PodIP, status.PodIPs = corev1.PodRunning, address, []corev1.PodIP{{IP: address}}
	switch ended := state.Terminated; {
	case state.Waiting != nil:
		status.Phase = corev1.PodPending
	case ended == nil:
	case pod.Spec.RestartPolicy == corev1.RestartPolicyAlways:
		state = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}
	case ended.ExitCode == 0:
		status.Phase = corev1.PodSucceeded
	default:
		status.Phase = corev1.PodFailed
	}
	container := pod.Spec.Containers[0]
	status.ContainerStatuses = []corev1.ContainerStatus{{Name: container.Name, Image: container.Image, State: state, Ready: ready}}
	markReady(&status, ready)
	return status
}

func markReady(status *corev1.PodStatus, ready bool) {
	condition := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionFalse, LastTransitionTime: metav1.Now()}
	if ready {
		condition.Status = corev1.ConditionTrue
	}
	isReady := func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady }
	if i := slices.IndexFunc(status.Conditions, isReady); i < 0 || status.Conditions[i].Status != condition.Status {
		status.Conditions = append(slices.DeleteFunc(status.Conditions, isReady), condition)
	}
}
