# Each alert's entry is in the runbook that its annotation names. Test with: promtool test rules alerts.test.yml
groups:
  - name: millrace
    rules:
      - alert: MillraceLag
        expr: max by (app, topic) (millrace_lag_seconds) > 60
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.app }}: Records of {{ $labels.topic }} have waited over a minute"
          runbook: docs/runbooks.md#millracelag
      - alert: MillraceLagNearRetention
        expr: max by (app, topic) (millrace_lag_seconds) > 0.5 * min by (app, topic) (millrace_input_retention_seconds)
        for: 5m
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.app }}: Unread records of {{ $labels.topic }} are over halfway to being deleted"
          runbook: docs/runbooks.md#millracelagnearretention
      - alert: MillraceBatchOverdue
        expr: max by (app, step) (millrace_batch_overdue_seconds) > 60
        for: 2m
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.app }}: A batch of {{ $labels.step }} is past its hard window"
          runbook: docs/runbooks.md#millracebatchoverdue
      - alert: MillraceOutboxUnpublished
        expr: max by (app) (millrace_outbox_age_seconds) > 60
        for: 1m
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.app }}: Outputs are stored in MySQL and not yet in Kafka"
          runbook: docs/runbooks.md#millraceoutboxunpublished
      - alert: MillraceTaskUnowned
        expr: sum by (app, stage) (millrace_tasks{state!="waiting"}) < max by (app, stage) (millrace_stage_tasks)
        for: 2m
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.app }}: Some tasks of {{ $labels.stage }} have no owner"
          runbook: docs/runbooks.md#millracetaskunowned
      - alert: MillraceAppDown
        expr: max by (app) (max_over_time(millrace_stage_tasks[1d])) unless on (app) millrace_stage_tasks
        for: 2m
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.app }}: No instance is running"
          runbook: docs/runbooks.md#millraceappdown
      - alert: MillraceTaskStopped
        expr: sum by (app, stage) (millrace_tasks{state="stopped"}) > 0
        for: 1m
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.app }}: A task of {{ $labels.stage }} needs an operator"
          runbook: docs/runbooks.md#millracetaskstopped
      - alert: MillraceDeadLetters
        expr: sum by (app) (rate(millrace_dead_letters_total[10m])) > 0.001 * sum by (app) (rate(millrace_records_in_total[10m]))
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.app }}: Over one record in a thousand is dead-lettered"
          runbook: docs/runbooks.md#millracedeadletters
      - alert: MillraceBreakerOpen
        expr: max by (app, dependency) (millrace_breaker{state!="closed"}) == 1
        for: 10m
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.app }}: Calls to {{ $labels.dependency }} are not getting through"
          runbook: docs/runbooks.md#millracebreakeropen
      - alert: MillracePoolWait
        expr: sum by (app) (rate(millrace_mysql_wait_seconds_sum[5m])) > 0.1 * sum by (app) (rate(millrace_mysql_wait_seconds_count[5m]))
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.app }}: Work waits over 100 ms for a MySQL connection"
          runbook: docs/runbooks.md#millracepoolwait
      - alert: MillraceFailing
        expr: sum by (app, code) (rate(millrace_failures_total[5m])) > 0
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.app }}: Operations keep failing with {{ $labels.code }}"
          runbook: docs/runbooks.md#millracefailing
      - alert: MillraceRecordsParked
        expr: sum by (app) (millrace_records_parked) > 0
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.app }}: Records wait behind dead letters"
          runbook: docs/runbooks.md#millracerecordsparked
