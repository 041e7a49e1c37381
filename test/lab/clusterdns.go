package lab

import (
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"syscall"

	"k8s.io/client-go/rest"
)

// ServeKubernetesService makes https://kubernetes.default.svc reach the API server, as it does from a pod.
// The name holds in the lab's own mount namespace, and only one lab of a process can have it.
func (l *Lab) ServeKubernetesService() error {
	hosts := filepath.Join(l.Dir, "hosts")
	if err := os.WriteFile(hosts, []byte("127.0.0.1 localhost kubernetes.default.svc\n"), 0o600); err != nil {
		return err
	}
	if err := syscall.Mount(hosts, "/etc/hosts", "", syscall.MS_BIND, ""); err != nil {
		return err
	}
	target, err := url.Parse(l.Config.Host)
	if err != nil {
		return err
	}
	proxy := httputil.NewSingleHostReverseProxy(target)
	if proxy.Transport, err = rest.TransportFor(rest.AnonymousClientConfig(l.Config)); err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(l.ctx, "tcp", "127.0.0.1:443")
	if err != nil {
		return err
	}
	l.serveTLS(&httptest.Server{Listener: listener, Config: &http.Server{Handler: proxy, ReadHeaderTimeout: startTimeout}})
	return nil
}

// serveTLS runs a server until the lab stops.
func (l *Lab) serveTLS(server *httptest.Server) {
	server.EnableHTTP2, server.Config.ErrorLog = true, quiet
	server.StartTLS()
	l.running.Go(func() {
		<-l.ctx.Done()
		server.CloseClientConnections()
		server.Close()
	})
}
