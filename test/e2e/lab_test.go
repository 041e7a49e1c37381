package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Every test that counts failed requests relies on this. The finalizer keeps the
// pod among the endpoints after it has stopped, and with no retry one request to it shows.
func TestTheLabsNginxSendsNoRequestToADeletedPod(t *testing.T) {
	a := newApp(t)
	public := a.Ingress("public", func(ing *networkingv1.Ingress) { ing.Annotations[nginxKey+"proxy-next-upstream"] = "off" })
	for _, version := range []string{"v1", "v2"} {
		a.Apply(fmt.Sprintf(`---
{apiVersion: v1, kind: Pod, metadata: {name: %[1]s, labels: {app: web}, finalizers: [example.com/keep]},
 spec: {containers: [{name: web, image: "web:%[1]s"}]}}`, version))
	}
	a.Serves("v2", 50, public)
	require.NoError(t, a.Lab.Kube.CoreV1().Pods(a.Namespace).Delete(a.Ctx(), "v1", metav1.DeleteOptions{}))
	a.Serves("v2", 100, public)
}
