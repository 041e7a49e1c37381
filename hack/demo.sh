#!/usr/bin/env bash
# Installs and builds what the demo needs, and nothing else, and runs it.
set -euo pipefail
cd "$(dirname "$0")/.."
source hack/toolchain.env

stage() {
  local began=$SECONDS
  echo "==> $1"
  "${@:2}"
  echo "    that took $((SECONDS - began)) s"
}

echo "The times below are for the first run on 2 cores. Later, the first four stages take seconds."
stage "1 of 5: installing Kubernetes, Traefik, HAProxy and Prometheus (30 seconds)" make --no-print-directory lab-tools
stage "2 of 5: downloading and building the controller (5 to 6 minutes)" make --no-print-directory controller
stage "3 of 5: building the stock kubectl plugin (20 seconds)" make --no-print-directory cli
stage "4 of 5: building the demo (15 seconds)" go build -o bin/demo ./test/demo
echo "==> 5 of 5: running it (a minute and a half)"
exec bin/demo "$@"
