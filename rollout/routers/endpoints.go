package routers

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/rollouts-edge/rollouts-edge/internal/decision"
)

const callTimeout = 5 * time.Second

// probe answers the decision's Probe, and is done once the Services list the right pods. It asks the API
// server, since watching every EndpointSlice for a few moments of a release would cost memory all the time.
func (s *Set) probe(ctx context.Context, name types.NamespacedName) (bool, error) {
	ro, mem := s.Cached(name), s.recall(name)
	if ro == nil || mem == nil {
		return true, nil
	}
	known, _ := mem.read(ro.UID)
	asked, answer := known.decision.Probe, known.answer
	if asked.Pods == "" || answer.Answered && answer.Why == "" {
		return true, nil
	}
	why, err := s.whyMisled(ctx, name.Namespace, asked)
	answer.Answered, answer.Why, answer.Blind = true, why, apierrors.IsForbidden(err) || apierrors.IsNotFound(err)
	if err != nil && !answer.Blind {
		answer.Why = fmt.Sprintf("the endpoints of Service %q cannot be read", asked.Services[0])
	}
	mem.update(ro.UID, func(next *state) {
		if next.answer == known.answer && answer != known.answer {
			next.answer = answer
			s.reconciles.Add(name)
		}
	})
	return answer.Why == "", nil
}

func (s *Set) whyMisled(ctx context.Context, namespace string, asked decision.Probe) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	endpointSlices, err := s.config.Kube.DiscoveryV1().EndpointSlices(namespace).List(ctx, metav1.ListOptions{
		LabelSelector: fmt.Sprintf("%s in (%s)", discoveryv1.LabelServiceName, strings.Join(asked.Services, ",")),
	})
	if err != nil {
		return "", err
	}
	// Pods come second, so that one made between the two calls is not taken for a stranger.
	pods, err := s.config.Kube.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: asked.Pods})
	if err != nil {
		return "", err
	}
	for _, service := range asked.Services {
		if why := misleads(endpointSlices.Items, service, pods.Items); why != "" {
			return fmt.Sprintf("Service %q %s", service, why), nil
		}
	}
	return "", nil
}

// misleads says why a Service does not lead to the given pods alone, or returns "". What cannot
// be judged passes: a Service with no EndpointSlice, such as an ExternalName, and an endpoint that names no pod.
func misleads(endpointSlices []discoveryv1.EndpointSlice, service string, pods []corev1.Pod) string {
	wanted := make(map[string]bool, len(pods))
	for _, pod := range pods {
		wanted[pod.Name] = pod.DeletionTimestamp == nil
	}
	sliced, ready := false, false
	for _, slice := range endpointSlices {
		if slice.Labels[discoveryv1.LabelServiceName] != service {
			continue
		}
		sliced = true
		for _, endpoint := range slice.Endpoints {
			if !ptr.Deref(endpoint.Conditions.Ready, true) {
				continue
			}
			if ref := endpoint.TargetRef; ref != nil && ref.Kind == "Pod" && !wanted[ref.Name] {
				return "lists pods that are deleted or of another revision"
			}
			ready = true
		}
	}
	if sliced && !ready {
		return "lists no ready pod"
	}
	return ""
}
