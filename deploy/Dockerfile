# Two images. From the repository's root:
#
#   docker build -f deploy/Dockerfile --target server -t flamekeep .
#   docker build -f deploy/Dockerfile --target collector -t flamekeep-collector .

FROM node:22-bookworm-slim AS web
WORKDIR /src/web
COPY web/package.json web/package-lock.json ./
RUN npm ci --omit=dev --ignore-scripts --no-audit --no-fund
COPY web/ ./
RUN npm run build -- --outDir /dist

FROM rust:1.95-bookworm AS build
# Debian replaces its versions, so one cannot be pinned.
# hadolint ignore=DL3008
RUN apt-get update && apt-get install -y --no-install-recommends clang && rm -r /var/lib/apt/lists
WORKDIR /src
COPY --from=web /dist /dist
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/src/target \
    FLAMEKEEP_WEB_DIST=/dist cargo build --locked --release -p flamekeep -p flamekeep-collector \
    && install -D -t /out target/release/flamekeep target/release/flamekeep-collector

# It stays root, since Docker gives added capabilities to no other user.
FROM debian:bookworm-slim AS collector
COPY --from=build /out/flamekeep-collector /usr/local/bin/
VOLUME /var/lib/flamekeep-collector
ENTRYPOINT ["flamekeep-collector"]

# It holds no Postgres, so it needs FLAMEKEEP_DATABASE_URL. It writes no file.
FROM debian:bookworm-slim AS server
COPY --from=build /out/flamekeep /usr/local/bin/
USER 65534:65534
ENV FLAMEKEEP_LISTEN=0.0.0.0:4040
EXPOSE 4040
# With TLS or another port, give it the address in FLAMEKEEP_SERVER.
HEALTHCHECK --interval=10s --timeout=5s --start-period=1m CMD ["flamekeep", "ready"]
ENTRYPOINT ["flamekeep"]
CMD ["serve"]
