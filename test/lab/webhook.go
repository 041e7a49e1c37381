package lab

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"errors"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// Verdict is a webhook's answer. The zero value admits the object as it is.
type Verdict struct {
	// Patch is a JSON patch to the object.
	Patch string
	// Refusal, if set, is why the write is refused.
	Refusal string
	// Hang gives no answer, until the API server gives up or the webhook gets another rule.
	Hang bool
}

// Rule judges the creation or update of an entry point.
type Rule func(*admissionv1.AdmissionRequest) Verdict

// Webhook is a real admission webhook on a namespace's Ingresses, Routes and HTTPRoutes. It admits everything until it has a rule.
type Webhook struct {
	rule    atomic.Pointer[ruling]
	reached atomic.Bool
	hanging atomic.Int32
}

type ruling struct {
	rule Rule
	over chan struct{}
}

// Set replaces the rule, and refuses the writes that hang. nil admits everything.
func (w *Webhook) Set(rule Rule) {
	if old := w.rule.Swap(&ruling{rule, make(chan struct{})}); old != nil {
		close(old.over)
	}
}

// Hanging counts the writes that wait for an answer.
func (w *Webhook) Hanging() int { return int(w.hanging.Load()) }

// NewWebhook returns once the API server calls the webhook. A write that hangs fails after the timeout.
func (l *Lab) NewWebhook(ctx context.Context, namespace string, timeoutSeconds int32) (*Webhook, error) {
	w := &Webhook{}
	w.Set(nil)
	server := httptest.NewUnstartedServer(http.HandlerFunc(w.serve))
	l.serveTLS(server)
	_, err := l.Kube.AdmissionregistrationV1().MutatingWebhookConfigurations().Create(ctx, &registrationv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{GenerateName: namespace + "-"},
		Webhooks: []registrationv1.MutatingWebhook{{
			Name: "policy.lab.test", AdmissionReviewVersions: []string{"v1"}, SideEffects: ptr.To(registrationv1.SideEffectClassNone), TimeoutSeconds: &timeoutSeconds,
			ClientConfig:      registrationv1.WebhookClientConfig{URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})},
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: namespace}},
			Rules: []registrationv1.RuleWithOperations{{
				Operations: []registrationv1.OperationType{registrationv1.Create, registrationv1.Update},
				Rule:       registrationv1.Rule{APIGroups: []string{"*"}, APIVersions: []string{"*"}, Resources: []string{"ingresses", "routes", "httproutes", "serviceaccounts"}},
			}},
		}},
	}, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	return w, Await(ctx, time.Minute, func() error {
		probe := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "probe"}}
		_, err := l.Kube.CoreV1().ServiceAccounts(namespace).Create(ctx, probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err == nil && !w.reached.Load() {
			err = errors.New("the API server does not call the webhook yet")
		}
		return err
	})
}

func (w *Webhook) serve(out http.ResponseWriter, in *http.Request) {
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(in.Body).Decode(&review); err != nil {
		http.Error(out, err.Error(), http.StatusBadRequest)
		return
	}
	w.reached.Store(true)
	var verdict Verdict
	current := w.rule.Load()
	if current.rule != nil && review.Request.Resource.Resource != "serviceaccounts" {
		verdict = current.rule(review.Request)
	}
	if verdict.Hang {
		w.hanging.Add(1)
		select {
		case <-current.over:
		case <-in.Context().Done():
		}
		w.hanging.Add(-1)
		verdict.Refusal = "no answer in time"
	}
	response := &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: verdict.Refusal == ""}
	if !response.Allowed {
		response.Result = &metav1.Status{Message: verdict.Refusal}
	} else if verdict.Patch != "" {
		response.Patch, response.PatchType = []byte(verdict.Patch), ptr.To(admissionv1.PatchTypeJSONPatch)
	}
	_ = json.NewEncoder(out).Encode(admissionv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: response})
}

// On returns a rule that gives one verdict on a resource, such as "ingresses", or on an object of that name.
func On(resourceOrName string, verdict Verdict) Rule {
	return func(request *admissionv1.AdmissionRequest) Verdict {
		if request.Resource.Resource == resourceOrName || request.Name == resourceOrName {
			return verdict
		}
		return Verdict{}
	}
}
