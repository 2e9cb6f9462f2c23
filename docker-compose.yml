# Postgres, the server, and a collector that profiles this whole Linux host.
#
#   (umask 077; for scope in ADMIN INGEST READ; do echo "FLAMEKEEP_${scope}_TOKEN=$(openssl rand -hex 32)"; done >>.env)
#   docker compose up --build        then open http://127.0.0.1:4040, and sign in with the admin token
#   docker compose --profile grafana up --build     also Grafana, at http://127.0.0.1:3000

name: flamekeep

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    command: [postgres, -c, shared_buffers=256MB, -c, max_wal_size=2GB, -c, checkpoint_timeout=15min]
    environment:
      POSTGRES_USER: flamekeep
      # Only the server shares a network with it.
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-flamekeep}
    networks: [database]
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      # Over TCP, since the image's first start runs a passing server on the socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=flamekeep]
      interval: 2s
      retries: 30

  server:
    build: { context: ., dockerfile: deploy/Dockerfile, target: server }
    restart: unless-stopped
    depends_on:
      postgres: { condition: service_healthy }
    environment:
      FLAMEKEEP_DATABASE_URL: postgres://flamekeep:${POSTGRES_PASSWORD:-flamekeep}@postgres/flamekeep
      FLAMEKEEP_ADMIN_TOKEN: ${FLAMEKEEP_ADMIN_TOKEN:?the top of docker-compose.yml says how to make it}
      FLAMEKEEP_INGEST_TOKEN: ${FLAMEKEEP_INGEST_TOKEN:?the top of docker-compose.yml says how to make it}
      FLAMEKEEP_READ_TOKEN: ${FLAMEKEEP_READ_TOKEN:?the top of docker-compose.yml says how to make it}
    networks: [database, default]
    ports: ["127.0.0.1:4040:4040"]
    read_only: true
    cap_drop: [ALL]
    stop_grace_period: 15s

  collector:
    build: { context: ., dockerfile: deploy/Dockerfile, target: collector }
    restart: unless-stopped
    depends_on: [server]
    # The host's processes, name and cgroup paths.
    pid: host
    uts: host
    cgroup: host
    cap_add: [PERFMON, SYS_PTRACE, DAC_READ_SEARCH, SYSLOG, CHECKPOINT_RESTORE, IPC_LOCK]
    # Docker's AppArmor and SELinux profiles forbid reading other processes' binaries.
    security_opt: ["apparmor=unconfined", "label=disable"]
    environment:
      FLAMEKEEP_SERVER: http://server:4040
      FLAMEKEEP_TOKEN: ${FLAMEKEEP_INGEST_TOKEN}
      FLAMEKEEP_HOST_ROOT: /proc/1/root
    volumes: [spool:/var/lib/flamekeep-collector]

  grafana:
    profiles: [grafana]
    image: grafana/grafana:12.1.1
    restart: unless-stopped
    depends_on: [server]
    environment:
      FLAMEKEEP_SERVER: http://server:4040
      FLAMEKEEP_TOKEN: ${FLAMEKEEP_READ_TOKEN}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/deployments.json
      # It talks to the server and to nobody else.
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED: "true"
      GF_SECURITY_DISABLE_GRAVATAR: "true"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/grafana/datasource.yml:/etc/grafana/provisioning/datasources/flamekeep.yml:ro
      - ./deploy/grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/flamekeep.yml:ro
      - ./deploy/grafana/deployments.json:/etc/grafana/dashboards/deployments.json:ro

networks:
  database: { internal: true }

volumes:
  postgres:
  spool:
