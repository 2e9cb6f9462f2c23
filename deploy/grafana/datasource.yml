apiVersion: 1
datasources:
  - name: Flamekeep
    uid: flamekeep
    type: grafana-pyroscope-datasource
    access: proxy
    url: $FLAMEKEEP_SERVER
    isDefault: true
    basicAuth: true
    basicAuthUser: grafana
    secureJsonData:
      basicAuthPassword: $FLAMEKEEP_TOKEN
