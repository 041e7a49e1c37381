#!/usr/bin/env bash
# Writes the files of a release to dist/release. It publishes nothing.
set -euo pipefail
cd "$(dirname "$0")/.."
source hack/toolchain.env
version=$1 image=$2
out=dist/release
if [[ ! $version =~ ^v[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?$ ]]; then
  echo "VERSION is \"$version\"; give one such as v1.2.3 or v1.2.3-rc.1, as in: make release VERSION=v1.2.3" >&2
  exit 1
fi
hack/tools.sh goreleaser syft helm
export PATH=$PWD/.tools/bin:$PATH SYFT_CHECK_FOR_APP_UPDATE=false
rm -rf "$out"
mkdir -p "$out"

hack/licenses.sh dist/licenses linux darwin windows
# A snapshot needs neither a tag nor a remote, so that this runs in any checkout.
RELEASE_VERSION=$version ENGINE_VERSION=$(go list -m -f '{{.Version}}' github.com/argoproj/argo-rollouts) \
  goreleaser release --snapshot --clean --parallelism 1 --timeout 2h
mv dist/goreleaser/*.{tar.gz,zip,sbom.json} "$out"
go run ./hack/image -arch amd64,arm64 -version "$version" -licenses dist/licenses -out "$out/rollouts-edge.oci.tar"
go run ./hack/manifests -image "${image:-localhost/rollouts-edge:$version}" -out "$out"
helm package manifests/chart --version "${version#v}" --destination "$out"
(cd "$out" && sha256sum -- * >../checksums.txt && mv ../checksums.txt .)
[[ -n $image ]] || echo "The manifests name the placeholder localhost/rollouts-edge:$version. Give IMAGE=name to name the image that you will push."
