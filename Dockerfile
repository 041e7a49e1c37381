# `make image` writes the same layout with no Docker daemon.
FROM --platform=$BUILDPLATFORM golang:1.27.3 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION=dev
RUN hack/licenses.sh /licenses linux
RUN mkdir /rootfs && go run ./hack/image -licenses /licenses -arch "${TARGETARCH:-$(go env GOARCH)}" -version "$VERSION" -rootfs /rootfs.tar && tar -xpf /rootfs.tar --numeric-owner -C /rootfs

FROM scratch
ARG VERSION=dev
LABEL org.opencontainers.image.title=rollouts-edge \
      org.opencontainers.image.version=$VERSION \
      org.opencontainers.image.licenses=Apache-2.0
COPY --from=build /rootfs/ /
USER 999
WORKDIR /home/argo-rollouts
ENTRYPOINT ["/bin/rollouts-controller"]
