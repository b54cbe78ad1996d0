# The build uses the older Debian, so that the same binary also suits the release archive. docs/deploy.md has the rest.
ARG RUST_IMAGE=rust:1.95-slim-bookworm
ARG RUNTIME_IMAGE=debian:trixie-slim

FROM ${RUST_IMAGE} AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry,sharing=locked \
    --mount=type=cache,target=/src/target,sharing=locked \
    cargo build --release --locked && cp target/release/sentinel /sentinel

# `--target binary --output FOLDER` takes the binary out, and `--build-context binary=FOLDER` puts a ready one in.
FROM scratch AS binary
COPY --from=build /sentinel /sentinel

FROM ${RUNTIME_IMAGE}
# Without certificates no HTTP client can be made, even for plain HTTP.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 sentinel \
    && useradd --uid 10001 --gid 10001 --home-dir /var/lib/sentinel --shell /usr/sbin/nologin sentinel \
    && install --directory --owner 10001 --group 10001 --mode 0750 /var/lib/sentinel
COPY --from=binary --chmod=0755 /sentinel /usr/local/bin/sentinel
COPY LICENSE /usr/share/doc/sentinel/LICENSE

LABEL org.opencontainers.image.title="SENTINEL" \
      org.opencontainers.image.description="An on-call incident investigator" \
      org.opencontainers.image.licenses="Apache-2.0"
# A number, since Kubernetes cannot tell that a name is not root.
USER 10001:10001
WORKDIR /var/lib/sentinel
ENV DATABASE_URL=sqlite:///var/lib/sentinel/sentinel.db
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s --retries=3 CMD ["sentinel", "health"]
ENTRYPOINT ["sentinel"]
CMD ["serve", "--listen", "0.0.0.0:8080"]
