// Package release checks the files that `make release` has written. Run it with `make test-release`.
package release

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"debug/buildinfo"
	"encoding/json"
	"encoding/pem"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	root    = "../.."
	release = root + "/dist/release"
)

var version = flag.String("version", "", "the version of the release in dist/release")

func TestMain(m *testing.M) {
	if flag.Parse(); *version == "" {
		log.Fatal("run this with: make test-release VERSION=v1.2.3")
	}
	os.Exit(m.Run())
}

func run(t *testing.T, dir string, command ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return string(out)
}

func read(t *testing.T, files fs.FS, name string) []byte {
	t.Helper()
	content, err := fs.ReadFile(files, name)
	require.NoError(t, err)
	return content
}

func unpack(t *testing.T, archive []byte) fs.FS {
	t.Helper()
	unzipped, err := gzip.NewReader(bytes.NewReader(archive))
	require.NoError(t, err)
	files := fstest.MapFS{}
	for entries := tar.NewReader(unzipped); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		require.NoError(t, err)
		content, err := io.ReadAll(entries)
		require.NoError(t, err)
		files[path.Clean(header.Name)] = &fstest.MapFile{Data: content, Mode: header.FileInfo().Mode()}
	}
}

// checkCommand checks that a binary is for its platform, and that each module in it has a licence beside it.
func checkCommand(t *testing.T, files fs.FS, name, system, arch string) *debug.BuildInfo {
	t.Helper()
	build, err := buildinfo.Read(bytes.NewReader(read(t, files, name)))
	require.NoError(t, err)
	assert.Subset(t, build.Settings, []debug.BuildSetting{{Key: "GOOS", Value: system}, {Key: "GOARCH", Value: arch}})
	require.NotEmpty(t, build.Deps)
	for _, module := range append(build.Deps, &debug.Module{Path: "go"}) {
		_, err := fs.Stat(files, "licenses/"+module.Path)
		require.NoError(t, err, "no licence of %s", module.Path)
	}
	return build
}

func TestEachArchiveHasTheCommandItsLicencesAndItsSBOM(t *testing.T) {
	for _, platform := range []string{"linux_amd64", "linux_arm64", "darwin_amd64", "darwin_arm64", "windows_amd64"} {
		t.Run(platform, func(t *testing.T) {
			system, arch, _ := strings.Cut(platform, "_")
			folder := "rollouts-edge_" + (*version)[1:] + "_" + platform
			name, command := folder+".tar.gz", "rollouts-controller"
			var archive fs.FS
			if system == "windows" {
				name, command = folder+".zip", command+".exe"
				zipped, err := zip.OpenReader(filepath.Join(release, name))
				require.NoError(t, err)
				defer func() { _ = zipped.Close() }()
				archive = zipped
			} else {
				archive = unpack(t, read(t, os.DirFS(release), name))
			}
			files, err := fs.Sub(archive, folder)
			require.NoError(t, err)
			build := checkCommand(t, files, command, system, arch)
			for _, file := range []string{"LICENSE", "docs/runbook.md", "manifests/monitoring/alerts.yaml", "manifests/chart/templates/rollout.yaml"} {
				assert.NotEmpty(t, read(t, files, file))
			}

			type listed struct{ Name, VersionInfo string }
			var sbom struct{ Packages []listed }
			require.NoError(t, json.Unmarshal(read(t, os.DirFS(release), name+".sbom.json"), &sbom))
			for _, module := range build.Deps {
				assert.True(t, slices.Contains(sbom.Packages, listed{module.Path, module.Version}), module.Path) // Contains would print the whole SBOM
			}
		})
	}
}

func TestTheCommandChecksTheChartAndKnowsItsVersion(t *testing.T) {
	dir, number := t.TempDir(), (*version)[1:]
	run(t, release, "tar", "-xf", fmt.Sprintf("rollouts-edge_%s_%s_%s.tar.gz", number, runtime.GOOS, runtime.GOARCH), "--strip-components=1", "-C", dir)
	command := filepath.Join(dir, "rollouts-controller")
	assert.Contains(t, run(t, dir, command, "--version"), "rollouts-edge "+*version+",")
	run(t, root, ".tools/bin/helm", "template", "web", "dist/release/rollouts-edge-app-"+number+".tgz", "--set", "image=web:v1,routes[0].name=main", "--output-dir", filepath.Join(dir, "rendered"))
	assert.Contains(t, run(t, dir, command, "check", "-f", "rendered/rollouts-edge-app/templates"), "Rollouts: 1, errors: 0")
}

func TestTheManifestsNameTheImage(t *testing.T) {
	for _, name := range []string{"install.yaml", "namespace-install.yaml"} {
		assert.Regexp(t, `image: \S+:`+*version+"\n", run(t, release, "grep", "-E", "image: .+", name))
	}
	run(t, release, "grep", "-q", "stableIngressSelector", "crds.yaml")
}

func TestEveryFileHasItsChecksum(t *testing.T) {
	files, err := os.ReadDir(release)
	require.NoError(t, err)
	assert.Equal(t, len(files)-1, strings.Count(run(t, release, "sha256sum", "--check", "checksums.txt"), ": OK\n"))
}

func TestThePushedImageHasBothArchitecturesAndItsLicences(t *testing.T) {
	server := httptest.NewTLSServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	authority := filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	t.Setenv("SSL_CERT_FILE", authority)
	image := server.Listener.Addr().String() + "/edge:" + *version
	run(t, root, "hack/push.sh", "dist/release/rollouts-edge.oci.tar", image)

	for _, arch := range []string{"amd64", "arm64"} {
		dir := t.TempDir()
		run(t, root, ".tools/bin/skopeo", "--insecure-policy", "--override-arch", arch, "copy", "docker://"+image, "dir:"+dir)
		manifest, err := v1.ParseManifest(bytes.NewReader(read(t, os.DirFS(dir), "manifest.json")))
		require.NoError(t, err)
		require.Len(t, manifest.Layers, 1)
		files := unpack(t, read(t, os.DirFS(dir), manifest.Layers[0].Digest.Hex))
		checkCommand(t, files, "bin/rollouts-controller", "linux", arch)
		assert.Contains(t, string(read(t, files, "licenses/LICENSE")), "Apache License")
	}
}
