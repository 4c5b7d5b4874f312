# docker build --build-arg REVISION="$(git rev-parse --short=12 HEAD)" -t muster-scheduler:latest .

FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH REVISION=unknown
RUN --mount=type=cache,target=/root/.cache/go-build \
    make "/out/linux-$TARGETARCH/muster-scheduler" DIST=/out REVISION="$REVISION"

# The binary is static, and gets the API server's certificate from its ServiceAccount.
FROM scratch
ARG TARGETARCH
COPY --from=build /out/linux-$TARGETARCH/muster-scheduler /muster-scheduler
USER 65532:65532
ENTRYPOINT ["/muster-scheduler"]
