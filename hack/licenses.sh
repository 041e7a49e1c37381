#!/usr/bin/env bash
# Gathers into a folder the licences of all that is compiled into the command, on the named systems.
# go-licenses adds the source of a module whose licence asks for that, and fails on one that it does not know.
set -euo pipefail
cd "$(dirname "$0")/.."
source hack/toolchain.env
out=$1
shift
hack/tools.sh go-licenses
GOROOT=$(go env GOROOT)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

rm -rf "$out"
install -D -m 644 LICENSE "$out/LICENSE"
install -D -m 644 "$GOROOT/LICENSE" "$out/go/LICENSE"
# This one has only the short notice of Apache-2.0, which go-licenses does not know.
notice=github.com/jmespath/go-jmespath
go mod download "$notice"
install -D -m 644 "$(go list -m -f '{{.Dir}}' "$notice")/LICENSE" "$out/$notice/LICENSE"
for system in "$@"; do
  GOROOT=$GOROOT GOOS=$system CGO_ENABLED=0 .tools/bin/go-licenses save ./cmd/rollouts-controller --ignore "$(go list -m),$notice" --save_path "$work/$system" 2>"$work/log" ||
    { cat "$work/log" >&2; exit 1; } # on success, the log only lists assembly files
  chmod -R u+w "$work/$system" # the module cache is read-only
  cp -R "$work/$system/." "$out"
done
