name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  verify:
    uses: ./.github/workflows/ci.yaml
  publish:
    needs: verify
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    permissions:
      contents: write
      id-token: write # for a signature with no key of our own
      attestations: write
    env:
      VERSION: ${{ github.ref_name }}
      REPOSITORY: ${{ vars.IMAGE_REPOSITORY }}
      IMAGE: ${{ vars.IMAGE_REPOSITORY }}:${{ github.ref_name }}
    steps:
      - name: Check the settings
        run: ': "${REPOSITORY:?set the repository variable IMAGE_REPOSITORY, such as registry.example.com/edge}"'
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version: stable # it only fetches the one in hack/toolchain.env
      - uses: mamba-org/setup-micromamba@v2
      - run: make test-release
      - name: Push the image
        id: push
        env:
          REGISTRY_USER: ${{ vars.REGISTRY_USER }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          docker login --username "$REGISTRY_USER" --password-stdin "${REPOSITORY%%/*}" <<<"$REGISTRY_PASSWORD"
          hack/push.sh dist/release/rollouts-edge.oci.tar "$IMAGE"
          digest=$(.tools/bin/skopeo inspect --raw oci-archive:dist/release/rollouts-edge.oci.tar | sha256sum)
          echo "digest=sha256:${digest%% *}" >>"$GITHUB_OUTPUT"
      - uses: sigstore/cosign-installer@v3
      - name: Sign the image
        env:
          DIGEST: ${{ steps.push.outputs.digest }}
        run: cosign sign --yes --recursive "$REPOSITORY@$DIGEST"
      - name: Record how the image was built
        uses: actions/attest-build-provenance@v2
        with:
          subject-name: ${{ env.REPOSITORY }}
          subject-digest: ${{ steps.push.outputs.digest }}
          push-to-registry: true
      - name: Verify both, as the manual does
        env:
          GH_TOKEN: ${{ github.token }}
          SOURCE: ${{ github.repository }}
        run: |
          cosign verify "$IMAGE" --certificate-oidc-issuer https://token.actions.githubusercontent.com --certificate-identity "https://github.com/$SOURCE/.github/workflows/release.yaml@refs/tags/$VERSION"
          gh attestation verify "oci://$IMAGE" --repo "$SOURCE"
      - name: Publish the files
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$VERSION" dist/release/* --verify-tag --generate-notes --prerelease="$([[ $VERSION == *-* ]] && echo true || echo false)"
