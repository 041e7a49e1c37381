#!/usr/bin/env bash
# Moves go.mod to a release of the engine, with the Kubernetes modules and the Go that this release needs.
set -euo pipefail
cd "$(dirname "$0")/.."
source hack/toolchain.env
engine=github.com/argoproj/argo-rollouts

version=$(go list -m -f '{{.Version}}' "$engine@$1")
their_mod=$(go list -m -f '{{.GoMod}}' "$engine@$version")
their_go=go$(awk '$1 == "go" {print $2}' "$their_mod")
if [[ $(printf '%s\n' "$their_go" "$GOTOOLCHAIN" | sort -V | tail -1) != "$GOTOOLCHAIN" ]]; then
  sed -i "s/$GOTOOLCHAIN/$their_go/" hack/toolchain.env
  export GOTOOLCHAIN=$their_go
fi

# The engine pins these with replace lines, which do not reach us. We can have none, since they break `go install`.
mapfile -t pinned < <(awk 'NR == FNR {ours[$1]; next} $2 == "=>" && $1 ~ /^k8s\.io\// && $1 in ours {print $3 "@" $4}' go.mod "$their_mod")
go get "$engine@$version" "${pinned[@]}"
go mod tidy
echo "go.mod has Argo Rollouts $version. docs/architecture.md says what to check next."
