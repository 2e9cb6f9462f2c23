# prometheus --config.file=deploy/prometheus/prometheus.yml --web.listen-address=127.0.0.1:9090
global:
  scrape_interval: 30s
  evaluation_interval: 30s
rule_files: [alerts.yml, health.yml]
scrape_configs:
  - job_name: flamekeep
    # If the server asks for a token, give it one with the scope `read`:
    # authorization: { credentials_file: /etc/prometheus/flamekeep.token }
    static_configs:
      - targets: ["127.0.0.1:4040"]
  # Each collector that was started with --metrics-listen, such as "127.0.0.1:4041".
  - job_name: flamekeep-collector
    static_configs:
      - targets: []
