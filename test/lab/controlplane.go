package lab

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/argoproj/argo-rollouts/pkg/client/clientset/versioned"
	routeclient "github.com/openshift/client-go/route/clientset/versioned"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/keyutil"
)

const (
	nodeName     = "lab"
	nodeAddress  = "10.244.0.1"
	startTimeout = 2 * time.Minute
)

func (l *Lab) startAPI() error {
	etcd, peer, port := "http://"+nextAddress(), "http://"+nextAddress(), nextPort()
	// The API server cannot ask this etcd how far it has come. Without the notices, a watch from "now" waits for the next change of its kind.
	_, err := l.start("etcd", l.command(l.ctx, "etcd", "--data-dir=etcd", "--unsafe-no-fsync", "--experimental-watch-progress-notify-interval=1s",
		"--listen-client-urls="+etcd, "--advertise-client-urls="+etcd,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer))
	if err != nil {
		return err
	}
	signingKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	token := rand.Text()
	l.Config = &rest.Config{
		Host: "https://127.0.0.1:" + port, BearerToken: token, TLSClientConfig: rest.TLSClientConfig{Insecure: true},
		QPS: -1, WarningHandler: rest.NoWarnings{},
	}
	l.Kubeconfig = filepath.Join(l.Dir, "kubeconfig")
	err = errors.Join(
		os.WriteFile(filepath.Join(l.Dir, "signing.key"), signingKey, 0o600),
		os.WriteFile(filepath.Join(l.Dir, "tokens.csv"), []byte(token+",admin,admin,system:masters\n"), 0o600),
		WriteKubeconfig(l.Kubeconfig, l.Config.Host, token, "default"), l.makeClients())
	if err != nil {
		return err
	}
	l.apiArgs = []string{
		"--etcd-servers=" + etcd, "--bind-address=127.0.0.1", "--advertise-address=" + nodeAddress,
		"--cert-dir=certs", "--token-auth-file=tokens.csv", "--authorization-mode=RBAC", "--service-cluster-ip-range=10.96.0.0/16",
		"--service-account-issuer=lab", "--service-account-key-file=signing.key", "--service-account-signing-key-file=signing.key",
		"--enable-admission-plugins=OwnerReferencesPermissionEnforcement", "--disable-admission-plugins=ServiceAccount",
	}
	return l.newAPIServer("kube-apiserver", port).start()
}

func (l *Lab) makeClients() error {
	var errs [4]error
	l.Kube, errs[0] = kubernetes.NewForConfig(l.Config)
	l.Argo, errs[1] = versioned.NewForConfig(l.Config)
	l.Routes, errs[2] = routeclient.NewForConfig(l.Config)
	l.Dynamic, errs[3] = dynamic.NewForConfig(l.Config)
	if err := errors.Join(errs[:]...); err != nil {
		return fmt.Errorf("making clients: %w", err)
	}
	l.mapper = restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(l.Kube.Discovery()))
	return nil
}

// startControllerManager comes after the CRDs, which its garbage collector would otherwise find half a minute later.
func (l *Lab) startControllerManager() error {
	_, err := l.start("kube-controller-manager", l.command(l.ctx, "kube-controller-manager",
		"--kubeconfig="+l.Kubeconfig, "--leader-elect=false", "--secure-port=0", "--kube-api-qps=500", "--kube-api-burst=500",
		"--controllers=replicaset,deployment,endpoint,endpointslice,garbagecollector,job,disruption,resourcequota"))
	return err
}

// WriteKubeconfig writes a kubeconfig for the lab's self-signed API server.
func WriteKubeconfig(path, server, token, namespace string) error {
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"lab": {Server: server, InsecureSkipTLSVerify: true}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"lab": {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{"lab": {Cluster: "lab", AuthInfo: "lab", Namespace: namespace}},
		CurrentContext: "lab",
	}, path)
}
