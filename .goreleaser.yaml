# The archives of the command, and their SBOMs. hack/release.sh runs this, and adds the rest of a release.
version: 2
project_name: rollouts-edge
dist: dist/goreleaser
snapshot:
  version_template: '{{ trimprefix .Env.RELEASE_VERSION "v" }}'
builds:
  - main: ./cmd/rollouts-controller
    binary: rollouts-controller
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64, windows_amd64]
    env: [CGO_ENABLED=0]
    flags: [-trimpath, -buildvcs=false]
    ldflags:
      - -s -w -buildid= -X main.version={{ .Env.RELEASE_VERSION }}
      - -X github.com/argoproj/argo-rollouts/utils/version.version={{ trimprefix .Env.ENGINE_VERSION "v" }}
archives:
  - name_template: "{{ .ProjectName }}_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    wrap_in_directory: true
    format_overrides:
      - {goos: windows, formats: [zip]}
    files:
      - LICENSE
      - README.md
      - CHANGELOG.md
      - docs/*.md
      - examples/*
      - manifests/*/**
      - {src: dist/licenses, dst: licenses}
sboms:
  - artifacts: archive
    args: [$artifact, --output, spdx-json=$document]
checksum:
  disable: true
