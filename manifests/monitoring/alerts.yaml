apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: rollouts-edge
spec:
  groups:
    - name: rollouts-edge
      rules:
        - alert: RolloutAbortNotFinished
          expr: max by (namespace, name) (rollouts_edge_rollout_abort_held_seconds) > 120
          labels: {severity: critical}
          annotations:
            summary: Users may still get the aborted version of Rollout {{ $labels.namespace }}/{{ $labels.name }}.
            runbook_url: https://github.com/rollouts-edge/rollouts-edge/blob/main/docs/runbook.md#rolloutabortnotfinished
        - alert: RolloutStepHeld
          expr: max by (namespace, name) (rollouts_edge_rollout_step_held_seconds) > 300
          labels: {severity: warning}
          annotations:
            summary: The release of Rollout {{ $labels.namespace }}/{{ $labels.name }} is stuck, because its traffic has not moved.
            runbook_url: https://github.com/rollouts-edge/rollouts-edge/blob/main/docs/runbook.md#rolloutstepheld
        - alert: RolloutProxyBehind
          # With many releases, a healthy proxy may be behind at every scrape. Its confirmations then go on.
          expr: >-
            max by (proxy) (rollouts_edge_proxies_behind) > 0
            unless sum by (proxy) (increase(rollouts_edge_proxy_confirmation_seconds_count[2m])) > 0
          for: 2m
          labels: {severity: warning}
          annotations:
            summary: A proxy of {{ $labels.proxy }} has stopped loading changes.
            runbook_url: https://github.com/rollouts-edge/rollouts-edge/blob/main/docs/runbook.md#rolloutproxybehind
        - alert: RolloutWritesFailing
          expr: sum by (router) (increase(rollouts_edge_write_errors_total[2m])) > 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: The writes of the {{ $labels.router }} router keep failing.
            runbook_url: https://github.com/rollouts-edge/rollouts-edge/blob/main/docs/runbook.md#rolloutwritesfailing
