#!/usr/bin/env bash
# Pushes every architecture of an OCI archive, with the login of skopeo, Podman or Docker.
set -euo pipefail
cd "$(dirname "$0")/.."
source hack/toolchain.env
archive=$1 image=$2
hack/tools.sh skopeo
# The policy is about the signatures of the source, which is our own file.
.tools/bin/skopeo --insecure-policy copy --all --preserve-digests "oci-archive:$archive" "docker://$image"
