package proxies

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"
)

// resolve returns the address of each of a fleet's proxies. It is the only source of the addresses that are probed.
func resolve(ctx context.Context, kube kubernetes.Interface, fleet Fleet) (all []netip.AddrPort, _ error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	for _, named := range fleet.services {
		var found *discoveryv1.EndpointSliceList
		service, err := kube.CoreV1().Services(named.namespace).Get(ctx, named.name, metav1.GetOptions{})
		if err == nil {
			found, err = kube.DiscoveryV1().EndpointSlices(named.namespace).List(ctx, metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=" + named.name})
		}
		var addresses []netip.AddrPort
		var why string
		switch {
		case apierrors.IsNotFound(err):
			why = "does not exist; correct --proxy"
		case apierrors.IsForbidden(err):
			why = "may not be read; grant the controller get on services and list on endpointslices.discovery.k8s.io in its namespace"
		case err != nil:
			why = "cannot be read; check the API server"
		default:
			addresses, why = readyAddresses(service, named.port, found.Items)
		}
		if why != "" {
			return nil, fmt.Errorf("no proxy of %s can confirm, since Service %q %s", fleet, named, why)
		}
		all = append(all, addresses...)
	}
	slices.SortFunc(all, netip.AddrPort.Compare)
	return slices.Compact(all), nil
}

// readyAddresses returns the ready endpoints of a Service's port, or why there are none.
func readyAddresses(service *corev1.Service, port int32, endpointSlices []discoveryv1.EndpointSlice) (addresses []netip.AddrPort, why string) {
	at := slices.IndexFunc(service.Spec.Ports, func(each corev1.ServicePort) bool { return each.Port == port && each.Protocol == corev1.ProtocolTCP })
	if at < 0 {
		return nil, fmt.Sprintf("has no TCP port %d; correct --proxy", port)
	}
	families := service.Spec.IPFamilies
	for _, slice := range endpointSlices {
		target := slices.IndexFunc(slice.Ports, func(each discoveryv1.EndpointPort) bool {
			return ptr.Deref(each.Name, "") == service.Spec.Ports[at].Name && each.Port != nil
		})
		// A dual-stack Service lists each pod twice.
		if target < 0 || len(families) > 1 && len(service.Spec.Selector) > 0 && string(slice.AddressType) != string(families[0]) {
			continue
		}
		for _, endpoint := range slice.Endpoints {
			// The API server sees to it that there is an address. A host name is not an address, and is never looked up.
			if address, err := netip.ParseAddr(endpoint.Addresses[0]); err == nil && ptr.Deref(endpoint.Conditions.Ready, true) {
				addresses = append(addresses, netip.AddrPortFrom(address, uint16(*slice.Ports[target].Port))) //nolint:gosec // it is a port
			}
		}
	}
	if len(addresses) == 0 {
		return nil, "has no ready endpoint; check the proxy's pods"
	}
	return addresses, ""
}
