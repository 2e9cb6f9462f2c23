# promtool test rules deploy/prometheus/health.test.yml
# In each case, a is in trouble, and b has a passing or slight form of it that must not alert.
rule_files: [health.yml]
evaluation_interval: 1m
tests:
  - name: a server, a database or a collector that stays away
    interval: 1m
    input_series:
      - { series: 'up{job="flamekeep", instance="a"}', values: 0x20 }
      - { series: 'up{job="flamekeep", instance="b"}', values: 1x17 0x2 }
      - { series: 'up{job="flamekeep-collector", instance="a"}', values: 0x20 }
      - { series: 'up{job="flamekeep-collector", instance="b"}', values: 1x14 0x5 }
      - { series: 'up{job="other", instance="b"}', values: 0x20 }
      - { series: 'flamekeep_database_up{instance="a"}', values: 0x20 }
      - { series: 'flamekeep_database_up{instance="b"}', values: 1x19 0 }
    alert_rule_test:
      - alertname: FlamekeepServerDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: critical, job: flamekeep, instance: a }
            exp_annotations: &server-down
              summary: The server cannot be scraped. If it is down, collectors keep their windows until their spools are full
      - alertname: FlamekeepCollectorDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, job: flamekeep-collector, instance: a }
            exp_annotations: { summary: "The collector cannot be scraped. If it is down, its host is not profiled" }
      - alertname: FlamekeepDatabaseDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations: { summary: "Postgres does not answer the server, so uploads and queries fail" }

  - name: a server that service discovery has removed
    interval: 1m
    input_series:
      - { series: 'up{job="flamekeep", instance="a"}', values: 1x5 stale }
    alert_rule_test:
      - alertname: FlamekeepServerDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: critical, job: flamekeep }
            exp_annotations: *server-down

  - name: one damaged block or dropped window is enough, and the alert ends by itself
    interval: 1m
    input_series:
      - { series: 'flamekeep_damaged_blocks_total{instance="a"}', values: 0x5 1x80 }
      - { series: 'flamekeep_damaged_blocks_total{instance="b"}', values: 3x5 0x80 }
      - { series: 'flamekeep_collector_dropped_windows_total{instance="a", reason="spool_full"}', values: 0x5 1x80 }
      - { series: 'flamekeep_collector_dropped_windows_total{instance="b", reason="refused"}', values: 7x85 }
    alert_rule_test:
      - alertname: FlamekeepDamagedBlocks
        eval_time: 7m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations: { summary: "Stored profiles cannot be decoded. See the server's log, and check Postgres's disk" }
      - alertname: FlamekeepCollectorDroppingProfiles
        eval_time: 7m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, reason: spool_full }
            exp_annotations: { summary: The collector has dropped windows for good (spool_full) }
      - { alertname: FlamekeepDamagedBlocks, eval_time: 80m, exp_alerts: [] }
      - { alertname: FlamekeepCollectorDroppingProfiles, eval_time: 80m, exp_alerts: [] }

  - name: a backlog that stays alerts once for all servers, and the jump after a full hour does not
    interval: 1m
    input_series:
      - { series: 'flamekeep_rollup_backlog{job="a", instance="1"}', values: 50000x40 }
      - { series: 'flamekeep_rollup_backlog{job="a", instance="2"}', values: 50000x40 }
      - { series: 'flamekeep_rollup_backlog{job="b", instance="1"}', values: 13000x29 90000x10 }
    alert_rule_test:
      - alertname: FlamekeepRollupsBehind
        eval_time: 40m
        exp_alerts:
          - exp_labels: { severity: warning, job: a }
            exp_annotations: { summary: "50k blocks wait to be rolled up, so queries are slower" }

  - name: a task that fails once a minute, and one that failed during a restart
    interval: 1m
    input_series:
      - { series: 'flamekeep_background_errors_total{instance="a", task="upkeep"}', values: 0+1x20 }
      - { series: 'flamekeep_background_errors_total{instance="b", task="rollup"}', values: 0x2 30x18 }
    alert_rule_test:
      - alertname: FlamekeepBackgroundTaskFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, task: upkeep }
            exp_annotations: { summary: The task upkeep keeps failing; the server's log says why }

  - name: refused uploads on any route, and failing queries among many good uploads
    interval: 1m
    input_series:
      - { series: 'flamekeep_http_requests_total{instance="a", route="/api/v1/profiles", status="200"}', values: 0+900x20 }
      - { series: 'flamekeep_http_requests_total{instance="a", route="/ingest", status="401"}', values: 0+100x20 }
      - { series: 'flamekeep_http_requests_total{instance="a", route="/api/v1/top", status="200"}', values: 0+1x20 }
      - { series: 'flamekeep_http_requests_total{instance="a", route="/api/v1/top", status="504"}', values: 0+1x20 }
      - { series: 'flamekeep_http_requests_total{instance="b", route="/api/v1/profiles", status="200"}', values: 0+900x20 }
      - { series: 'flamekeep_http_requests_total{instance="b", route="/api/v1/profiles", status="429"}', values: 0+1x20 }
      - { series: 'flamekeep_http_requests_total{instance="b", route="/api/v1/profiles", status="503"}', values: 0+1x20 }
      - { series: 'flamekeep_http_requests_total{instance="b", route="/api/v1/top", status="400"}', values: 0+500x20 }
    alert_rule_test:
      - alertname: FlamekeepUploadsRefused
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, status: "401" }
            exp_annotations:
              summary: 10% of uploads get 401
              description: 401 and 403 are a sender's token, 429 is the server's load, and the others are what was sent.
      - alertname: FlamekeepServerErrors
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, route: /api/v1/top }
            exp_annotations: { summary: 50% of requests to /api/v1/top get a 5xx }

  - name: a spool that fills, and samples that are lost
    interval: 1m
    input_series:
      - { series: 'flamekeep_collector_spool_windows{instance="a"}', values: 0+6x20 }
      - { series: 'flamekeep_collector_spool_windows{instance="b"}', values: 1x15 6+6x4 }
      - { series: 'flamekeep_collector_samples_total{instance="a"}', values: 0+900x20 }
      - { series: 'flamekeep_collector_lost_samples_total{instance="a"}', values: 0+100x20 }
      - { series: 'flamekeep_collector_samples_total{instance="b"}', values: 0+900x20 }
      - { series: 'flamekeep_collector_lost_samples_total{instance="b"}', values: 0+1x20 }
      - { series: 'flamekeep_collector_samples_total{instance="idle"}', values: 0x20 }
      - { series: 'flamekeep_collector_lost_samples_total{instance="idle"}', values: 0x20 }
    alert_rule_test:
      - alertname: FlamekeepCollectorNotDelivering
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations: { summary: 120 windows wait in the collector's spool; its log says why }
      - alertname: FlamekeepCollectorLosingSamples
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations: { summary: 10% of samples are lost. Give the collector more CPU or --ring-memory }
