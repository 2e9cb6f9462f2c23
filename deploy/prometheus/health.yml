# Alerts on Flamekeep itself. The two that end in Down expect the job names of prometheus.yml.
groups:
  - name: flamekeep-server
    rules:
      - alert: FlamekeepServerDown
        # Service discovery removes a server that is gone, and then nothing is 0.
        expr: up{job="flamekeep"} == 0 or absent(up{job="flamekeep"})
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: The server cannot be scraped. If it is down, collectors keep their windows until their spools are full

      - alert: FlamekeepDatabaseDown
        expr: flamekeep_database_up == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Postgres does not answer the server, so uploads and queries fail

      - alert: FlamekeepDamagedBlocks
        expr: increase(flamekeep_damaged_blocks_total[1h]) > 0
        labels: { severity: critical }
        annotations:
          summary: Stored profiles cannot be decoded. See the server's log, and check Postgres's disk

      - alert: FlamekeepRollupsBehind
        # A server that keeps up with 10,000 hosts stays below this, but for the jump after each full hour.
        expr: max without (instance) (flamekeep_rollup_backlog) > 20000
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanize }} blocks wait to be rolled up, so queries are slower"

      - alert: FlamekeepBackgroundTaskFailing
        # A restart of Postgres fails a few passes. They leave the window before `for` is over.
        expr: increase(flamekeep_background_errors_total[5m]) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The task {{ $labels.task }} keeps failing; the server's log says why

      - record: status:flamekeep_upload_requests:rate5m
        expr: |
          sum without (route) (rate(flamekeep_http_requests_total{
            route=~".*/(profiles|ingest|Push|Export)"
          }[5m]))

      - alert: FlamekeepUploadsRefused
        expr: |
          status:flamekeep_upload_requests:rate5m{status=~"4.."}
          / ignoring (status) group_left sum without (status) (status:flamekeep_upload_requests:rate5m)
          > 0.01
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of uploads get {{ $labels.status }}"
          description: 401 and 403 are a sender's token, 429 is the server's load, and the others are what was sent.

      - alert: FlamekeepServerErrors
        # By route, or a fleet's uploads would hide that every query fails.
        expr: |
          sum without (status) (rate(flamekeep_http_requests_total{status=~"5.."}[5m]))
          / sum without (status) (rate(flamekeep_http_requests_total[5m]))
          > 0.05
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of requests to {{ $labels.route }} get a 5xx"

  - name: flamekeep-collector
    rules:
      - alert: FlamekeepCollectorDown
        expr: up{job="flamekeep-collector"} == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The collector cannot be scraped. If it is down, its host is not profiled

      - alert: FlamekeepCollectorNotDelivering
        # One window is in the spool while it is being sent.
        expr: flamekeep_collector_spool_windows > 5
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanize }} windows wait in the collector's spool; its log says why"

      - alert: FlamekeepCollectorDroppingProfiles
        expr: increase(flamekeep_collector_dropped_windows_total[30m]) > 0
        labels: { severity: warning }
        annotations:
          summary: The collector has dropped windows for good ({{ $labels.reason }})

      - alert: FlamekeepCollectorLosingSamples
        expr: |
          rate(flamekeep_collector_lost_samples_total[5m])
          / (rate(flamekeep_collector_lost_samples_total[5m]) + rate(flamekeep_collector_samples_total[5m]))
          > 0.01
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of samples are lost. Give the collector more CPU or --ring-memory"
