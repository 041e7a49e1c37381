name: Newest engine
on:
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:
permissions:
  contents: read
jobs:
  conformance:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version: stable # it only fetches the one in hack/toolchain.env
      - uses: mamba-org/setup-micromamba@v2
      - name: Allow the lab's user namespace
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: make engine
      - name: Check the hooks, the views and the upstream series
        run: make test-unit
      - name: Run the engine's own suites
        if: ${{ !cancelled() }}
        run: make conformance
      - name: Look for vulnerabilities that were published since the last change
        if: ${{ !cancelled() }}
        run: git checkout -- go.mod go.sum hack/toolchain.env && make vuln
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: lab-logs
          path: .lab/*/*.log
          include-hidden-files: true
