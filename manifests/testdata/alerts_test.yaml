# For promtool, beside the rules of monitoring/alerts.yaml.
rule_files: [rules.json]
tests:
  - interval: 1m
    input_series:
      - {series: 'rollouts_edge_rollout_abort_held_seconds{namespace="shop", name="web", pod="a"}', values: 0+60x4 0x9}
      - {series: 'rollouts_edge_rollout_abort_held_seconds{namespace="shop", name="quick"}', values: 0 5 0x12}
      - {series: 'rollouts_edge_rollout_step_held_seconds{namespace="shop", name="api", pod="a"}', values: 0+60x7 stale}
      - {series: 'rollouts_edge_rollout_step_held_seconds{namespace="shop", name="paused"}', values: 0x14}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 2m, exp_samples: []}
      - {expr: ALERTS, eval_time: 5m, exp_samples: []}
      - {expr: ALERTS, eval_time: 9m, exp_samples: []}
    alert_rule_test:
      - alertname: RolloutAbortNotFinished
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop, name: web}
            exp_annotations:
              summary: Users may still get the aborted version of Rollout shop/web.
              runbook_url: https://github.com/rollouts-edge/rollouts-edge/blob/main/docs/runbook.md#rolloutabortnotfinished
      - alertname: RolloutStepHeld
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, name: api}
            exp_annotations:
              summary: The release of Rollout shop/api is stuck, because its traffic has not moved.
              runbook_url: https://github.com/rollouts-edge/rollouts-edge/blob/main/docs/runbook.md#rolloutstepheld
  - interval: 1m
    input_series:
      - {series: 'rollouts_edge_proxies_behind{proxy="router/frozen"}', values: 0 1x9}
      - {series: 'rollouts_edge_proxy_confirmation_seconds_count{proxy="router/frozen"}', values: 7x10}
      - {series: 'rollouts_edge_proxies_behind{proxy="router/busy"}', values: 2x10}
      - {series: 'rollouts_edge_proxy_confirmation_seconds_count{proxy="router/busy"}', values: 0+9x10}
      - {series: 'rollouts_edge_write_errors_total{router="Nginx"}', values: 0+6x10}
      - {series: 'rollouts_edge_write_errors_total{router="OpenShift"}', values: 0 3x9}
    alert_rule_test:
      - {alertname: RolloutProxyBehind, eval_time: 2m, exp_alerts: []}
      - {alertname: RolloutWritesFailing, eval_time: 5m, exp_alerts: []}
      - alertname: RolloutProxyBehind
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, proxy: router/frozen}
            exp_annotations:
              summary: A proxy of router/frozen has stopped loading changes.
              runbook_url: https://github.com/rollouts-edge/rollouts-edge/blob/main/docs/runbook.md#rolloutproxybehind
      - alertname: RolloutWritesFailing
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning, router: Nginx}
            exp_annotations:
              summary: The writes of the Nginx router keep failing.
              runbook_url: https://github.com/rollouts-edge/rollouts-edge/blob/main/docs/runbook.md#rolloutwritesfailing
