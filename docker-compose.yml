# Postgres, the server, and a collector that profiles this whole Linux host. First make the secrets, once:
#
#   (umask 077; for name in FLAMEKEEP_{ADMIN,INGEST,READ}_TOKEN {POSTGRES,GRAFANA}_PASSWORD; do
#       echo "$name=$(openssl rand -hex 32)"; done >>.env)
#
# Where `sysctl kernel.perf_event_paranoid` is above 2, as on Debian and Ubuntu, also:
#
#   echo FLAMEKEEP_PERF_CAPABILITY=SYS_ADMIN >>.env
#
#   docker compose up --build        then open http://127.0.0.1:4040, and sign in with the admin token
#   docker compose --profile grafana up --build     also Grafana, at http://127.0.0.1:3000, as the user admin

name: flamekeep

x-confined: &confined
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  postgres:
    <<: *confined
    image: postgres:17
    # As root, the image would need capabilities to become this user.
    user: postgres
    command: >-
      postgres -c shared_buffers=256MB -c max_wal_size=2GB -c checkpoint_timeout=15min
      -c autovacuum_naptime=15s -c max_locks_per_transaction=256
    environment:
      POSTGRES_USER: flamekeep
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?the top of docker-compose.yml says how to make it}
      POSTGRES_INITDB_ARGS: --data-checksums
    networks: [database]
    volumes: [postgres:/var/lib/postgresql/data]
    tmpfs: ["/tmp:mode=1777", "/var/run/postgresql:mode=1777"]
    healthcheck:
      # Over TCP, since the image's first start runs a passing server on the socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=flamekeep]
      interval: 5s
      start_period: 2m
    stop_grace_period: 1m

  server:
    <<: *confined
    build: { context: ., dockerfile: deploy/Dockerfile, target: server }
    depends_on:
      postgres: { condition: service_healthy }
    environment:
      FLAMEKEEP_DATABASE_URL: postgres://flamekeep@postgres/flamekeep
      # Apart from the URL, it needs no escaping.
      PGPASSWORD: ${POSTGRES_PASSWORD}
      FLAMEKEEP_ADMIN_TOKEN: ${FLAMEKEEP_ADMIN_TOKEN:?the top of docker-compose.yml says how to make it}
      FLAMEKEEP_INGEST_TOKEN: ${FLAMEKEEP_INGEST_TOKEN:?the top of docker-compose.yml says how to make it}
      FLAMEKEEP_READ_TOKEN: ${FLAMEKEEP_READ_TOKEN:?the top of docker-compose.yml says how to make it}
    networks: [database, default]
    ports: ["127.0.0.1:4040:4040"]
    # The image has its health check.
    stop_grace_period: 15s

  collector:
    <<: *confined
    build: { context: ., dockerfile: deploy/Dockerfile, target: collector }
    # It need not wait for a healthy one: it has its spool.
    depends_on: [server]
    # The host's processes, name and cgroup paths.
    pid: host
    uts: host
    cgroup: host
    cap_add: ["${FLAMEKEEP_PERF_CAPABILITY:-PERFMON}", BPF, SYS_PTRACE, DAC_READ_SEARCH, SYSLOG, CHECKPOINT_RESTORE, IPC_LOCK]
    # Docker's AppArmor and SELinux profiles forbid reading other processes' binaries.
    security_opt: ["no-new-privileges:true", "apparmor=unconfined", "label=disable"]
    environment:
      FLAMEKEEP_SERVER: http://server:4040
      FLAMEKEEP_TOKEN: ${FLAMEKEEP_INGEST_TOKEN}
      FLAMEKEEP_HOST_ROOT: /proc/1/root
      FLAMEKEEP_METRICS_LISTEN: 0.0.0.0:4041
    volumes: [spool:/var/lib/flamekeep-collector]
    healthcheck:
      # The image has no curl.
      test:
        - CMD
        - bash
        - -c
        - exec 3<>/dev/tcp/127.0.0.1/4041 && printf 'GET /metrics HTTP/1.0\r\n\r\n' >&3 && grep -q '200 OK' <&3
      interval: 30s
      timeout: 5s

  grafana:
    <<: *confined
    profiles: [grafana]
    image: grafana/grafana:12.1.1
    depends_on:
      server: { condition: service_healthy }
    environment:
      FLAMEKEEP_SERVER: http://server:4040
      FLAMEKEEP_TOKEN: ${FLAMEKEEP_READ_TOKEN}
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?the top of docker-compose.yml says how to make it}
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
    tmpfs: ["/tmp:mode=1777"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]
      interval: 30s
      start_period: 1m
    volumes:
      - grafana:/var/lib/grafana
      - ./deploy/grafana/datasource.yml:/etc/grafana/provisioning/datasources/flamekeep.yml:ro
      - ./deploy/grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/flamekeep.yml:ro
      - ./deploy/grafana/deployments.json:/etc/grafana/dashboards/deployments.json:ro

networks:
  database: { internal: true }

volumes:
  postgres:
  spool:
  grafana:
