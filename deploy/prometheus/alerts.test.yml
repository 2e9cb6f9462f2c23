# promtool test rules deploy/prometheus/alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 5m
tests:
  - name: only a deployment that regressed by enough alerts, and only once for two servers
    interval: 1m
    input_series:
      - series: flamekeep_deployment_change_ratio{instance="a", rule="all", service="shop", version="2", base_version="1"}
        values: 0.3x20
      - series: flamekeep_deployment_change_ratio{instance="b", rule="all", service="shop", version="2", base_version="1"}
        values: 0.3x20
      - series: flamekeep_deployment_verdict{instance="a", rule="all", service="shop", version="2", base_version="1", verdict="regressed"}
        values: 1x20
      - series: flamekeep_deployment_change_ratio{instance="a", rule="all", service="unsure", version="2", base_version="1"}
        values: 0.3x20
      - series: flamekeep_deployment_verdict{instance="a", rule="all", service="unsure", version="2", base_version="1", verdict="regressed"}
        values: 0x20
      - series: flamekeep_deployment_change_ratio{instance="a", rule="all", service="slight", version="2", base_version="1"}
        values: 0.01x20
      - series: flamekeep_deployment_verdict{instance="a", rule="all", service="slight", version="2", base_version="1", verdict="regressed"}
        values: 1x20
    alert_rule_test:
      - alertname: DeploymentRegressed
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, rule: all, service: shop, version: "2", base_version: "1" }
            exp_annotations:
              summary: shop 2 costs 30% more CPU than 1 for the same load
              description: "`flamekeep compare --service shop` names the function."

  - name: a function alerts on its share, and on doubling within a week
    interval: 5m
    input_series:
      - series: flamekeep_function_share_ratio{rule="json", service="shop"}
        values: 0.4x10
      - series: flamekeep_function_share_ratio{rule="json", service="search"}
        values: 0.1x10
      - series: flamekeep_function_cores{rule="json", service="shop"}
        values: 2x2000 5x40
      - series: flamekeep_function_cores{rule="json", service="search"}
        values: 2x2000 3x40
    alert_rule_test:
      - alertname: FunctionCostsTooMuch
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, rule: json, service: shop }
            exp_annotations: { summary: shop spends 40% of its CPU in json }
      - alertname: FunctionCostDoubled
        eval_time: 169h
        exp_alerts:
          - exp_labels: { severity: warning, rule: json, service: shop }
            exp_annotations: { summary: "json uses 5 cores in shop, over twice as many as a week ago" }

  - name: a rule that keeps failing alerts
    interval: 1m
    input_series:
      - series: flamekeep_rule_healthy{rule="json"}
        values: 0x20
      - series: flamekeep_rule_healthy{rule="all"}
        values: 1x20
    alert_rule_test:
      - alertname: FlamekeepRuleFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, rule: json }
            exp_annotations: { summary: Flamekeep cannot evaluate the rule json; its log says why }
