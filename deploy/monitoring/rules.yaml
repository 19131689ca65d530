# Made from ../prometheus/alerts.yaml by `scripts/check-deploy --update`.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: sidepost
spec:
  groups:
    - name: sidepost
      rules:
        - alert: SidepostUnhealthy
          expr: sidepost_health == 2
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: >-
              {{ $labels.service }} on {{ $labels.instance }} can move no work
            runbook: docs/monitoring.md#sidepostunhealthy

        - alert: SidepostFailover
          expr: increase(sidepost_failovers_total[15m]) > 0
          labels: {severity: warning}
          annotations:
            summary: >-
              {{ $labels.service }} on {{ $labels.instance }} yielded its {{ $labels.worker }} work
            runbook: docs/monitoring.md#sidepostfailover

        - alert: SidepostOutboxOld
          expr: max without (instance, pod) (sidepost_outbox_oldest_age_seconds) > 300
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: >-
              An event of {{ $labels.service }} has waited over 5 minutes to reach {{ $labels.topic }}
            runbook: docs/monitoring.md#sidepostoutboxold

        - alert: SidepostMissingEvents
          # The second line sees a series that was already above 0 at its first scrape.
          expr: |
            sum without (instance, pod) (
              increase(sidepost_missing_events_total[1h]) > 0
              or (sidepost_missing_events_total > 0 unless sidepost_missing_events_total offset 1h)
            )
          labels: {severity: critical}
          annotations:
            summary: >-
              Events of {{ $labels.service }} for {{ $labels.topic }} were deleted unsent
            runbook: docs/monitoring.md#sidepostmissingevents

        - alert: SidepostInboxOld
          expr: max without (instance, pod) (sidepost_inbox_oldest_age_seconds) > 900
          for: 2m
          labels: {severity: warning}
          annotations:
            summary: >-
              A message has waited over 15 minutes for {{ $labels.service }}/{{ $labels.handler }}
            runbook: docs/monitoring.md#sidepostinboxold

        - alert: SidepostDeadLetters
          # The second line sees a series that was already above 0 at its first scrape.
          expr: |
            sum without (instance, pod) (
              increase(sidepost_dead_letters_total[15m]) > 0
              or (sidepost_dead_letters_total > 0 unless sidepost_dead_letters_total offset 15m)
            )
          labels: {severity: warning}
          annotations:
            summary: >-
              {{ $labels.service }} has new dead letters from {{ $labels.topic }}:
              {{ $labels.reason }}
            runbook: docs/monitoring.md#sidepostdeadletters

        - alert: SidepostCircuitBreakerOpen
          expr: sidepost_circuit_breaker_open == 1
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: >-
              The circuit breaker of {{ $labels.service }}/{{ $labels.handler }} is open on
              {{ $labels.instance }}
            runbook: docs/monitoring.md#sidepostcircuitbreakeropen

        - alert: SidepostDeadLettersPending
          expr: max without (instance, pod) (sidepost_dead_letters_pending) > 0
          for: 1h
          labels: {severity: warning}
          annotations:
            summary: >-
              {{ $labels.service }} has had pending {{ $labels.direction }} dead letters for an hour
            runbook: docs/monitoring.md#sidepostdeadletterspending

        - alert: SidepostRetryRate
          expr: |
            sum without (instance, pod, topic) (rate(sidepost_failed_total[5m]))
            > 0.1 * sum without (instance, pod, topic) (
              rate(sidepost_failed_total[5m]) + rate(sidepost_processed_total[5m])
            )
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: >-
              Over a tenth of the attempts of {{ $labels.service }}/{{ $labels.handler }} fail
            runbook: docs/monitoring.md#sidepostretryrate

        - alert: SidepostConsumerLag
          expr: sum without (instance, pod) (sidepost_consumer_lag) > 10000
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: >-
              {{ $labels.service }} is over 10,000 records behind on {{ $labels.topic }}
            runbook: docs/monitoring.md#sidepostconsumerlag

        - alert: SidepostKeyHeld
          expr: max without (instance, pod) (sidepost_oldest_held_age_seconds) > 600
          labels: {severity: warning}
          annotations:
            summary: >-
              A failing message has held its key in {{ $labels.service }}/{{ $labels.handler }} for
              over 10 minutes
            runbook: docs/monitoring.md#sidepostkeyheld

        - alert: SidepostSkippedTypes
          expr: sum without (instance, pod) (increase(sidepost_skipped_total[15m])) > 0
          labels: {severity: info}
          annotations:
            summary: >-
              {{ $labels.service }} receives types on {{ $labels.topic }} that no handler takes
            runbook: docs/monitoring.md#sidepostskippedtypes

        - alert: SidepostNoHandler
          expr: sum without (instance, pod) (sidepost_handler_attached) == 0
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: >-
              No application is attached to {{ $labels.service }}/{{ $labels.handler }}
            runbook: docs/monitoring.md#sidepostnohandler

        - alert: SidepostLeftPaused
          expr: max without (instance, pod) (sidepost_paused) == 1
          for: 1h
          labels: {severity: warning}
          annotations:
            summary: >-
              {{ $labels.service }}/{{ $labels.target }} has been paused for over an hour
            runbook: docs/monitoring.md#sidepostleftpaused
