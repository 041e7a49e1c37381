#!/usr/bin/env bash
# Links the named programs into .tools/bin, and installs the pinned ones that are missing.
set -euo pipefail
cd "$(dirname "$0")/.."
source hack/toolchain.env
tools=$PWD/.tools
mkdir -p "$tools/bin"

declare -A package=(
  [etcd]=etcd=3.4.16
  [kube-apiserver]=kubernetes-server=1.34.3
  [kube-controller-manager]=kubernetes-server=1.34.3
  [kubectl]=kubernetes-client=1.34.3
  [traefik]=traefik=3.7.1
  [helm]=kubernetes-helm=4.2.0
  [argocd]=argocd-cli=3.3.6
  [redis-server]=redis-server=8.8.0
  [prometheus]=prometheus=2.34.0
  [goreleaser]=goreleaser=2.11.2
  [syft]=syft=1.44.0
  [skopeo]=skopeo=1.22.0
  [actionlint]=actionlint=1.7.12
)
# What hack/controlplane can build when there is no conda client.
declare -A go_package=(
  [etcd]=go.etcd.io/etcd/server/v3
  [kube-apiserver]=k8s.io/kubernetes/cmd/kube-apiserver
  [kube-controller-manager]=k8s.io/kubernetes/cmd/kube-controller-manager
  [kubectl]=k8s.io/kubernetes/cmd/kubectl
)
# What Go always installs. A program that reads Go source must be built with our toolchain.
declare -A go_tool=(
  [golangci-lint]=github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
  [govulncheck]=golang.org/x/vuln/cmd/govulncheck@v1.10.0
  [go-licenses]=github.com/google/go-licenses/v2@v2.0.1
)
missing=()

say() { echo "==> $*"; }
find_program() { PATH=$PATH:/usr/sbin command -v "$1" || true; }

link_from_path() {
  local found
  found=$(find_program "$1")
  [[ -n $found ]] && ln -sf "$found" "$tools/bin/$1"
}

from_conda() {
  local prefix=$tools/conda/${package[$1]//=/-}
  if [[ ! -x $prefix/bin/$1 ]]; then
    say "installing ${package[$1]} from conda-forge"
    "$conda" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "${package[$1]}" >/dev/null || return
  fi
  ln -sf "$prefix/bin/$1" "$tools/bin/$1"
}

from_go() {
  [[ -x $tools/bin/$1 ]] && return
  say "building $1 with Go, since there is no conda client; the first build takes some minutes"
  local version flags=k8s.io/component-base/version
  version=$(go -C hack/controlplane list -m -f '{{.Version}}' k8s.io/kubernetes)
  IFS=. read -r _ minor _ <<<"$version"
  go -C hack/controlplane build -o "$tools/bin/$1" \
    -ldflags "-X $flags.gitVersion=$version -X $flags.gitMajor=1 -X $flags.gitMinor=$minor" "${go_package[$1]}"
}

go_install() {
  local dir=$tools/go/$1-${go_tool[$1]##*@}-$GOTOOLCHAIN
  if [[ ! -x $dir/$1 ]]; then
    say "building ${go_tool[$1]}"
    GOBIN=$dir go install "${go_tool[$1]}" || return
  fi
  ln -sf "$dir/$1" "$tools/bin/$1"
}

from_system() {
  link_from_path haproxy && return
  local install as_root=()
  if [[ -n $(find_program apt-get) ]]; then
    install='apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq haproxy'
  elif [[ -n $(find_program dnf) ]]; then
    install='dnf install -y -q haproxy'
  else
    missing+=("haproxy: install your system's haproxy package")
    return
  fi
  ((EUID == 0)) || as_root=(sudo -n)
  say "installing haproxy from the system's packages"
  { "${as_root[@]}" sh -c "$install" >/dev/null && link_from_path haproxy; } || missing+=("haproxy: sudo sh -c '$install'")
}

# conda-forge has no promtool. The system's package is only unpacked, since installing it would start a server.
unpack_promtool() {
  [[ -x $tools/bin/promtool ]] || link_from_path promtool && return
  [[ -n $(find_program apt-get) ]] || return
  say "unpacking promtool from the system's packages"
  local dir=$tools/promtool
  mkdir -p "$dir/lists/partial" "$dir/cache"
  local apt=(apt-get -qq -o "Dir::State::Lists=$dir/lists" -o "Dir::Cache=$dir/cache" -o "APT::Sandbox::User=$(id -un)")
  (cd "$dir" && "${apt[@]}" update && { "${apt[@]}" download promtool 2>/dev/null || "${apt[@]}" download prometheus; } && dpkg -x ./*.deb . && cp usr/bin/promtool "$tools/bin") &&
    rm -rf "$dir"
}

[[ $(uname) == Linux ]] || { echo "The lab needs Linux, for its network namespace." >&2; exit 1; }
conda=$(command -v micromamba || command -v mamba || command -v conda || true)

for program in "$@"; do
  if [[ $program == haproxy ]]; then
    from_system
  elif [[ $program == promtool ]]; then
    unpack_promtool || missing+=("promtool: put it on PATH; it comes with Prometheus")
  elif [[ -v go_tool[$program] ]]; then
    go_install "$program" || missing+=("$program: go install ${go_tool[$program]}")
  elif [[ -n $conda ]]; then
    from_conda "$program" || missing+=("$program: $(basename "$conda") create -p DIR -c conda-forge ${package[$program]}")
  elif [[ -v go_package[$program] ]]; then
    from_go "$program" || missing+=("$program: go -C hack/controlplane build ${go_package[$program]}")
  elif [[ ! -x $tools/bin/$program ]]; then
    link_from_path "$program" ||
      missing+=("$program: put ${package[$program]/=/ } on PATH, or install micromamba, which runs: micromamba create -p DIR -c conda-forge ${package[$program]}")
  fi
done

if ((${#missing[@]})); then
  echo "These programs could not be installed. Install each, then run make again:" >&2
  printf '  %s\n' "${missing[@]}" >&2
  exit 1
fi
