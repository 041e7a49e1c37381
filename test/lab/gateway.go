package lab

import (
	"encoding/json"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/rest"
)

// gatewayPrefix makes every controller behind a gateway cope with a path in the API server's URL.
const gatewayPrefix = "/clusters/lab"

var quiet = log.New(io.Discard, "", 0)

// Call is a request to the API server.
type Call struct{ Verb, Resource, Subresource, Name string }

// Writes reports whether the call changes something.
func (c Call) Writes() bool { return !slices.Contains([]string{"get", "list", "watch"}, c.Verb) }

// Gateway stands between a controller or a proxy and the API server, to note calls and to fail some.
type Gateway struct {
	URL string

	mu    sync.Mutex
	calls []Call
	fault func(Call) int
	// stalled is held while watches are to deliver nothing.
	stalled sync.RWMutex
}

// NewGateway starts a gateway to an API server, which lasts until the lab stops.
func (l *Lab) NewGateway(apiServer string) (*Gateway, error) {
	target, err := url.Parse(apiServer)
	if err != nil {
		return nil, err
	}
	proxy := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, FlushInterval: -1, ErrorLog: quiet}
	if proxy.Transport, err = rest.TransportFor(rest.AnonymousClientConfig(l.Config)); err != nil {
		return nil, err
	}
	g := &Gateway{}
	server := httptest.NewUnstartedServer(http.StripPrefix(gatewayPrefix, g.intercept(proxy)))
	l.serveTLS(server)
	g.URL = server.URL + gatewayPrefix
	return g, nil
}

func (g *Gateway) intercept(next http.Handler) http.Handler {
	parser := request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		info, _ := parser.NewRequestInfo(r)
		call := Call{info.Verb, info.Resource, info.Subresource, info.Name}
		g.mu.Lock()
		g.calls = append(g.calls, call)
		fault := g.fault
		g.mu.Unlock()
		code := 0
		if fault != nil {
			code = fault(call)
		}
		if call.Verb == "watch" {
			w = stalling{w, &g.stalled}
		}
		if code == 0 {
			next.ServeHTTP(w, r)
			return
		}
		status := apierrors.NewGenericServerResponse(code, r.Method, schema.GroupResource{Resource: call.Resource}, call.Name, "injected fault", 0, false).Status()
		status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
		w.Header().Set("Content-Type", "application/json")
		if code == http.StatusTooManyRequests {
			w.Header().Set("Retry-After", "1")
		}
		w.WriteHeader(code)
		_ = json.NewEncoder(w).Encode(status)
	})
}

// Fail sets the function that returns a status code for a call that is to fail, or 0. It may block. nil lets all calls through.
func (g *Gateway) Fail(fault func(Call) int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.fault = fault
}

type stalling struct {
	http.ResponseWriter
	stalled *sync.RWMutex
}

func (s stalling) Write(data []byte) (int, error) {
	s.stalled.RLock()
	s.stalled.RUnlock() //nolint:staticcheck // it only waits
	return s.ResponseWriter.Write(data)
}

func (s stalling) Unwrap() http.ResponseWriter { return s.ResponseWriter }

// Stall keeps every watch open and silent until the returned function is called, which may be more than once.
func (g *Gateway) Stall() (resume func()) {
	g.stalled.Lock()
	return sync.OnceFunc(g.stalled.Unlock)
}

// Drain returns the calls since the last Drain.
func (g *Gateway) Drain() []Call {
	g.mu.Lock()
	defer g.mu.Unlock()
	calls := g.calls
	g.calls = nil
	return calls
}
