#!/usr/bin/env bash
# Takes the last release out of this repository's history and builds it, for the upgrade and compatibility tests.
set -euo pipefail
cd "$(dirname "$0")/.."
source hack/toolchain.env
commit=$1
dir=.tools/released

if [[ ! -f $dir/$commit ]]; then
  rm -rf "$dir"
  if ! git cat-file -e "$commit^{commit}" 2>/dev/null; then
    echo "WARNING: this checkout lacks commit $commit, so the upgrade from it and the compatibility with it are NOT tested; run: git fetch --unshallow" >&2
    [[ -z ${GITHUB_ACTIONS:-} ]]
    exit
  fi
  mkdir -p "$dir"
  # test and hack are no part of what a release promises.
  git archive "$commit" -- . ':!test' ':!hack' | tar -x -C "$dir"
  touch "$dir/$commit"
fi
go -C "$dir" build -o "$PWD/bin/released-rollouts-controller" ./cmd/rollouts-controller
