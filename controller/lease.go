package controller

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	engine "github.com/argoproj/argo-rollouts/controller"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
)

// lease knows until when no other replica can be the leader. The election itself tells a leader that it is
// deposed only after it has tried to renew, and a process that was frozen writes what it had queued before that.
type lease struct {
	options engine.LeaderElectionOptions
	// client is the one that is not fenced.
	client coordinationclient.CoordinationV1Interface
	// renewed is when the last successful renewal was sent.
	renewed atomic.Pointer[time.Time]
}

var errDeposed = errors.New("this replica's leader lease has run out, so it writes nothing")

// fence refuses each write, ours or the engine's, and each retry of one, while the lease may be another's.
func (l *lease) fence(next http.RoundTripper) http.RoundTripper { return fenced{next, l} }

type fenced struct {
	next  http.RoundTripper
	lease *lease
}

func (f fenced) RoundTrip(request *http.Request) (*http.Response, error) {
	options, renewed := f.lease.options, f.lease.renewed.Load()
	if request.Method != http.MethodGet && options.LeaderElect && (renewed == nil || time.Since(*renewed) >= options.LeaderElectionLeaseDuration.Truncate(time.Second)) {
		if request.Body != nil {
			_ = request.Body.Close() // a RoundTripper must, also when it fails
		}
		return nil, errDeposed
	}
	return f.next.RoundTrip(request)
}

// leasingClientset tells a lease of the election's renewals, which are the engine's only writes to a Lease.
type leasingClientset struct {
	kubernetes.Interface
	lease *lease
}

func (c leasingClientset) CoordinationV1() coordinationclient.CoordinationV1Interface {
	return leasingGroup{c.lease.client, c.lease}
}

type leasingGroup struct {
	coordinationclient.CoordinationV1Interface
	lease *lease
}

func (g leasingGroup) Leases(namespace string) coordinationclient.LeaseInterface {
	return leases{g.CoordinationV1Interface.Leases(namespace), g.lease}
}

type leases struct {
	coordinationclient.LeaseInterface
	lease *lease
}

func (c leases) Create(ctx context.Context, object *coordinationv1.Lease, options metav1.CreateOptions) (*coordinationv1.Lease, error) {
	return c.renew(func() (*coordinationv1.Lease, error) { return c.LeaseInterface.Create(ctx, object, options) })
}

func (c leases) Update(ctx context.Context, object *coordinationv1.Lease, options metav1.UpdateOptions) (*coordinationv1.Lease, error) {
	return c.renew(func() (*coordinationv1.Lease, error) { return c.LeaseInterface.Update(ctx, object, options) })
}

func (c leases) renew(write func() (*coordinationv1.Lease, error)) (*coordinationv1.Lease, error) {
	sent := time.Now()
	reply, err := write()
	if err == nil {
		c.lease.renewed.Store(&sent)
	}
	return reply, err
}
