# docker build --build-arg REVISION="$(git rev-parse --short=12 HEAD)" -t muster-scheduler:latest .

FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH REVISION=unknown
RUN --mount=type=cache,target=/root/.cache/go-build \
    GOOS=$TARGETOS GOARCH=$TARGETARCH make build REVISION="$REVISION"

# The binary is static, and gets the API server's certificate from its ServiceAccount.
FROM scratch
COPY --from=build /src/bin/muster-scheduler /muster-scheduler
USER 65532:65532
ENTRYPOINT ["/muster-scheduler"]
