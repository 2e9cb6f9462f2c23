apiVersion: 1
providers:
  - name: Flamekeep
    type: file
    options:
      path: /etc/grafana/dashboards
