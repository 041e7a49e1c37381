#!/usr/bin/env bash
# Runs govulncheck on the controller, with the given flags, and fails on any finding that is not accepted below.
set -euo pipefail
cd "$(dirname "$0")/.."
source hack/toolchain.env

# These are faults of kube-apiserver and of the kubelet. They have no fixed version, and count
# against every importer of k8s.io/kubernetes, from which the engine takes its validation of pods.
accepted='GO-2025-3547|GO-2025-3521'

# govulncheck asks go for its release outside any module, where GOTOOLCHAIN has no effect.
PATH=$(go env GOROOT)/bin:$PATH
status=0
report=$(.tools/bin/govulncheck "$@" ./cmd/rollouts-controller) || status=$?
echo "$report"
((status == 3)) || exit "$status" # 3 means that it has findings

found=$(grep -E '^Vulnerability #' <<<"$report")
if grep -vE ": ($accepted)$" <<<"$found" >&2; then
  exit 1
fi
echo "Each finding is accepted in hack/vuln.sh."
