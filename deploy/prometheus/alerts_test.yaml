# promtool test rules deploy/prometheus/alerts_test.yaml
# Each alert is inactive while its series are healthy, and fires when they are not.
rule_files: [alerts.yaml]
tests:
  - name: SidepostUnhealthy
    interval: 1m
    input_series:
      - series: sidepost_health{service="s",instance="a"}
        values: 0x9 2x10
    alert_rule_test:
      - {alertname: SidepostUnhealthy, eval_time: 5m}
      - alertname: SidepostUnhealthy
        eval_time: 15m
        exp_alerts:
          - exp_labels: {service: s, instance: a, severity: critical}
            exp_annotations:
              summary: 's on a can move no work'
              runbook: docs/monitoring.md#sidepostunhealthy

  - name: SidepostFailover
    interval: 1m
    input_series:
      - series: sidepost_failovers_total{service="s",instance="a",worker="relay"}
        values: 0x9 1x10
    alert_rule_test:
      - {alertname: SidepostFailover, eval_time: 5m}
      - alertname: SidepostFailover
        eval_time: 15m
        exp_alerts:
          - exp_labels: {service: s, instance: a, worker: relay, severity: warning}
            exp_annotations:
              summary: 's on a yielded its relay work'
              runbook: docs/monitoring.md#sidepostfailover

  - name: SidepostOutboxOld
    interval: 1m
    input_series:
      - series: sidepost_outbox_oldest_age_seconds{service="s",instance="a",topic="t"}
        values: 0+60x20
    alert_rule_test:
      - {alertname: SidepostOutboxOld, eval_time: 5m}
      - alertname: SidepostOutboxOld
        eval_time: 15m
        exp_alerts:
          - exp_labels: {service: s, topic: t, severity: critical}
            exp_annotations:
              summary: 'An event of s has waited over 5 minutes to reach t'
              runbook: docs/monitoring.md#sidepostoutboxold

  - name: SidepostInboxOld
    interval: 1m
    input_series:
      - series: sidepost_inbox_oldest_age_seconds{service="s",instance="a",handler="h"}
        values: 0+60x20
    alert_rule_test:
      - {alertname: SidepostInboxOld, eval_time: 15m}
      - alertname: SidepostInboxOld
        eval_time: 20m
        exp_alerts:
          - exp_labels: {service: s, handler: h, severity: warning}
            exp_annotations:
              summary: 'A message has waited over 15 minutes for s/h'
              runbook: docs/monitoring.md#sidepostinboxold

  - name: SidepostDeadLetters
    interval: 1m
    input_series:
      - series: sidepost_dead_letters_total{service="s",instance="a",topic="t",reason="REJECTED"}
        values: 0x9 1x10
    alert_rule_test:
      - {alertname: SidepostDeadLetters, eval_time: 5m}
      - alertname: SidepostDeadLetters
        eval_time: 15m
        exp_alerts:
          - exp_labels: {service: s, topic: t, reason: REJECTED, severity: warning}
            exp_annotations:
              summary: 's has new dead letters from t: REJECTED'
              runbook: docs/monitoring.md#sidepostdeadletters

  - name: a first dead letter of its kind fires, then clears
    interval: 1m
    input_series:
      - series: sidepost_dead_letters_total{service="s",instance="a",topic="t",reason="REJECTED"}
        values: _x10 1x30
    alert_rule_test:
      - {alertname: SidepostDeadLetters, eval_time: 30m}
      - alertname: SidepostDeadLetters
        eval_time: 12m
        exp_alerts:
          - exp_labels: {service: s, topic: t, reason: REJECTED, severity: warning}
            exp_annotations:
              summary: 's has new dead letters from t: REJECTED'
              runbook: docs/monitoring.md#sidepostdeadletters

  - name: SidepostCircuitBreakerOpen
    interval: 1m
    input_series:
      - series: sidepost_circuit_breaker_open{service="s",instance="a",handler="h"}
        values: 0x4 1x10
    alert_rule_test:
      - {alertname: SidepostCircuitBreakerOpen, eval_time: 9m}
      - alertname: SidepostCircuitBreakerOpen
        eval_time: 11m
        exp_alerts:
          - exp_labels: {service: s, instance: a, handler: h, severity: warning}
            exp_annotations:
              summary: 'The circuit breaker of s/h is open on a'
              runbook: docs/monitoring.md#sidepostcircuitbreakeropen

  - name: SidepostDeadLettersPending
    interval: 1m
    input_series:
      - series: sidepost_dead_letters_pending{service="s",instance="a",direction="inbox"}
        values: 3x70 0x10
    alert_rule_test:
      - {alertname: SidepostDeadLettersPending, eval_time: 50m}
      - {alertname: SidepostDeadLettersPending, eval_time: 75m}
      - alertname: SidepostDeadLettersPending
        eval_time: 65m
        exp_alerts:
          - exp_labels: {service: s, direction: inbox, severity: warning}
            exp_annotations:
              summary: s has had pending inbox dead letters for an hour
              runbook: docs/monitoring.md#sidepostdeadletterspending

  - name: SidepostRetryRate
    interval: 1m
    input_series:
      - series: sidepost_failed_total{service="s",instance="a",handler="h",topic="t"}
        values: 0+5x19 100+50x20
      - series: sidepost_processed_total{service="s",instance="a",handler="h",topic="t"}
        values: 0+100x40
    alert_rule_test:
      - {alertname: SidepostRetryRate, eval_time: 19m}
      - alertname: SidepostRetryRate
        eval_time: 35m
        exp_alerts:
          - exp_labels: {service: s, handler: h, severity: warning}
            exp_annotations:
              summary: 'Over a tenth of the attempts of s/h fail'
              runbook: docs/monitoring.md#sidepostretryrate

  - name: SidepostConsumerLag
    interval: 1m
    input_series:
      - series: sidepost_consumer_lag{service="s",instance="a",topic="t"}
        values: 6000x30
      - series: sidepost_consumer_lag{service="s",instance="b",topic="t"}
        values: 0x14 6000x15
    alert_rule_test:
      - {alertname: SidepostConsumerLag, eval_time: 14m}
      - alertname: SidepostConsumerLag
        eval_time: 28m
        exp_alerts:
          - exp_labels: {service: s, topic: t, severity: warning}
            exp_annotations:
              summary: 's is over 10,000 records behind on t'
              runbook: docs/monitoring.md#sidepostconsumerlag

  - name: SidepostKeyHeld
    interval: 1m
    input_series:
      - series: sidepost_oldest_held_age_seconds{service="s",instance="a",handler="h"}
        values: 0+60x20
    alert_rule_test:
      - {alertname: SidepostKeyHeld, eval_time: 10m}
      - alertname: SidepostKeyHeld
        eval_time: 12m
        exp_alerts:
          - exp_labels: {service: s, handler: h, severity: warning}
            exp_annotations:
              summary: 'A failing message has held its key in s/h for over 10 minutes'
              runbook: docs/monitoring.md#sidepostkeyheld

  - name: SidepostMissingEvents
    interval: 1m
    input_series:
      - series: sidepost_missing_events_total{service="s",instance="a",topic="t"}
        values: 0x9 3x10
    alert_rule_test:
      - {alertname: SidepostMissingEvents, eval_time: 5m}
      - alertname: SidepostMissingEvents
        eval_time: 15m
        exp_alerts:
          - exp_labels: {service: s, topic: t, severity: critical}
            exp_annotations:
              summary: 'Events of s for t were deleted unsent'
              runbook: docs/monitoring.md#sidepostmissingevents

  - name: SidepostSkippedTypes
    interval: 1m
    input_series:
      - series: sidepost_skipped_total{service="s",instance="a",topic="t"}
        values: 0x9 3x10
    alert_rule_test:
      - {alertname: SidepostSkippedTypes, eval_time: 5m}
      - alertname: SidepostSkippedTypes
        eval_time: 15m
        exp_alerts:
          - exp_labels: {service: s, topic: t, severity: info}
            exp_annotations:
              summary: 's receives types on t that no handler takes'
              runbook: docs/monitoring.md#sidepostskippedtypes

  - name: SidepostNoHandler
    interval: 1m
    input_series:
      - series: sidepost_handler_attached{service="s",instance="a",handler="h"}
        values: 0x20
      - series: sidepost_handler_attached{service="s",instance="b",handler="h"}
        values: 1x9 0x10
    alert_rule_test:
      - {alertname: SidepostNoHandler, eval_time: 9m}
      - alertname: SidepostNoHandler
        eval_time: 17m
        exp_alerts:
          - exp_labels: {service: s, handler: h, severity: critical}
            exp_annotations:
              summary: 'No application is attached to s/h'
              runbook: docs/monitoring.md#sidepostnohandler

  - name: SidepostLeftPaused
    interval: 1m
    input_series:
      - series: sidepost_paused{service="s",instance="a",target="h"}
        values: 1x70
    alert_rule_test:
      - {alertname: SidepostLeftPaused, eval_time: 50m}
      - alertname: SidepostLeftPaused
        eval_time: 65m
        exp_alerts:
          - exp_labels: {service: s, target: h, severity: warning}
            exp_annotations:
              summary: 's/h has been paused for over an hour'
              runbook: docs/monitoring.md#sidepostleftpaused
