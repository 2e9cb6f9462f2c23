# Example alerts on the metrics of flamekeep-rules.toml. Several servers export the same figures,
# so each rule first takes one of them.
groups:
  - name: flamekeep
    rules:
      - alert: DeploymentRegressed
        expr: |
          max without (instance) (flamekeep_deployment_change_ratio) > 0.02
          and ignoring (verdict)
          max without (instance) (flamekeep_deployment_verdict{verdict="regressed"}) == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.service }} {{ $labels.version }} costs {{ $value | humanizePercentage }} more CPU
            than {{ $labels.base_version }} for the same load
          description: "`flamekeep compare --service {{ $labels.service }}` names the function."

      - alert: FunctionCostsTooMuch
        expr: max without (instance) (flamekeep_function_share_ratio) > 0.25
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.service }} spends {{ $value | humanizePercentage }} of its CPU in {{ $labels.rule }}"

      - alert: FunctionCostDoubled
        expr: |
          max without (instance) (flamekeep_function_cores) > 1
          and
          max without (instance) (flamekeep_function_cores)
            > 2 * max without (instance) (flamekeep_function_cores offset 1w)
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.rule }} uses {{ $value | humanize }} cores in {{ $labels.service }},
            over twice as many as a week ago

      - alert: FlamekeepRuleFailing
        expr: flamekeep_rule_healthy == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Flamekeep cannot evaluate the rule {{ $labels.rule }}; its log says why"
