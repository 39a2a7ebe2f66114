# In each case all is well for half an hour, and then it is not.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - { series: 'millrace_lag_seconds{app="a",topic="t",partition="0"}', values: 59x30 61x30 }
    alert_rule_test:
      - { alertname: MillraceLag, eval_time: 30m }
      - alertname: MillraceLag
        eval_time: 50m
        exp_alerts:
          - exp_labels: { app: a, topic: t, severity: ticket }
            exp_annotations:
              { summary: "a: Records of t have waited over a minute", runbook: "docs/runbooks.md#millracelag" }
  - interval: 1m
    input_series:
      - { series: 'millrace_lag_seconds{app="a",topic="t",partition="0"}', values: 1799x30 1801x30 }
      - { series: 'millrace_input_retention_seconds{app="a",topic="t"}', values: 3600x61 }
    alert_rule_test:
      - { alertname: MillraceLagNearRetention, eval_time: 30m }
      - alertname: MillraceLagNearRetention
        eval_time: 50m
        exp_alerts:
          - exp_labels: { app: a, topic: t, severity: page }
            exp_annotations:
              {
                summary: "a: Unread records of t are over halfway to being deleted",
                runbook: "docs/runbooks.md#millracelagnearretention",
              }
  - interval: 1m
    input_series:
      - { series: 'millrace_batch_overdue_seconds{app="a",step="s"}', values: 2x30 90x30 }
    alert_rule_test:
      - { alertname: MillraceBatchOverdue, eval_time: 30m }
      - alertname: MillraceBatchOverdue
        eval_time: 50m
        exp_alerts:
          - exp_labels: { app: a, step: s, severity: page }
            exp_annotations:
              { summary: "a: A batch of s is past its hard window", runbook: "docs/runbooks.md#millracebatchoverdue" }
  - interval: 1m
    input_series:
      - { series: 'millrace_outbox_age_seconds{app="a"}', values: 1x30 90x30 }
    alert_rule_test:
      - { alertname: MillraceOutboxUnpublished, eval_time: 30m }
      - alertname: MillraceOutboxUnpublished
        eval_time: 50m
        exp_alerts:
          - exp_labels: { app: a, severity: page }
            exp_annotations:
              {
                summary: "a: Outputs are stored in MySQL and not yet in Kafka",
                runbook: "docs/runbooks.md#millraceoutboxunpublished",
              }
  - interval: 1m
    input_series:
      - { series: 'millrace_stage_tasks{app="a",stage="s",instance="1"}', values: 6x61 }
      - { series: 'millrace_stage_tasks{app="a",stage="s",instance="2"}', values: 6x61 }
      - { series: 'millrace_tasks{app="a",stage="s",state="running",instance="1"}', values: 3x61 }
      - { series: 'millrace_tasks{app="a",stage="s",state="running",instance="2"}', values: 3x30 0x30 }
      - { series: 'millrace_tasks{app="a",stage="s",state="waiting",instance="2"}', values: 0x30 3x30 }
    alert_rule_test:
      - { alertname: MillraceTaskUnowned, eval_time: 30m }
      - alertname: MillraceTaskUnowned
        eval_time: 50m
        exp_alerts:
          - exp_labels: { app: a, stage: s, severity: page }
            exp_annotations:
              { summary: "a: Some tasks of s have no owner", runbook: "docs/runbooks.md#millracetaskunowned" }
  - interval: 1m
    input_series:
      - { series: 'millrace_stage_tasks{app="a",stage="s"}', values: 6x30 stale }
    alert_rule_test:
      - { alertname: MillraceAppDown, eval_time: 30m }
      - alertname: MillraceAppDown
        eval_time: 50m
        exp_alerts:
          - exp_labels: { app: a, severity: page }
            exp_annotations: { summary: "a: No instance is running", runbook: "docs/runbooks.md#millraceappdown" }
  - interval: 1m
    input_series:
      - { series: 'millrace_tasks{app="a",stage="s",state="stopped"}', values: 0x30 1x30 }
    alert_rule_test:
      - { alertname: MillraceTaskStopped, eval_time: 30m }
      - alertname: MillraceTaskStopped
        eval_time: 50m
        exp_alerts:
          - exp_labels: { app: a, stage: s, severity: page }
            exp_annotations:
              { summary: "a: A task of s needs an operator", runbook: "docs/runbooks.md#millracetaskstopped" }
  - interval: 1m
    input_series:
      - { series: 'millrace_records_in_total{app="a",topic="t"}', values: 0+10000x61 }
      - { series: 'millrace_dead_letters_total{app="a"}', values: 0+5x30 200+50x30 }
    alert_rule_test:
      - { alertname: MillraceDeadLetters, eval_time: 30m }
      - alertname: MillraceDeadLetters
        eval_time: 50m
        exp_alerts:
          - exp_labels: { app: a, severity: ticket }
            exp_annotations:
              {
                summary: "a: Over one record in a thousand is dead-lettered",
                runbook: "docs/runbooks.md#millracedeadletters",
              }
  - interval: 1m
    input_series:
      - { series: 'millrace_breaker{app="a",dependency="d",state="closed"}', values: 1x30 0x30 }
      - { series: 'millrace_breaker{app="a",dependency="d",state="open"}', values: 0x30 1x4 0x25 }
      - { series: 'millrace_breaker{app="a",dependency="d",state="half-open"}', values: 0x35 1x25 }
    alert_rule_test:
      - { alertname: MillraceBreakerOpen, eval_time: 30m }
      - alertname: MillraceBreakerOpen
        eval_time: 50m
        exp_alerts:
          - exp_labels: { app: a, dependency: d, severity: page }
            exp_annotations:
              { summary: "a: Calls to d are not getting through", runbook: "docs/runbooks.md#millracebreakeropen" }
  - interval: 1m
    input_series:
      - { series: 'millrace_mysql_wait_seconds_count{app="a"}', values: 0+100x61 }
      - { series: 'millrace_mysql_wait_seconds_sum{app="a"}', values: 0+1x30 60+30x30 }
    alert_rule_test:
      - { alertname: MillracePoolWait, eval_time: 30m }
      - alertname: MillracePoolWait
        eval_time: 50m
        exp_alerts:
          - exp_labels: { app: a, severity: ticket }
            exp_annotations:
              {
                summary: "a: Work waits over 100 ms for a MySQL connection",
                runbook: "docs/runbooks.md#millracepoolwait",
              }
  - interval: 1m
    input_series:
      - { series: 'millrace_failures_total{app="a",code="c"}', values: 0x10 1x19 2+1x30 }
    alert_rule_test:
      - { alertname: MillraceFailing, eval_time: 30m }
      - alertname: MillraceFailing
        eval_time: 50m
        exp_alerts:
          - exp_labels: { app: a, code: c, severity: ticket }
            exp_annotations:
              { summary: "a: Operations keep failing with c", runbook: "docs/runbooks.md#millracefailing" }
  - interval: 1m
    input_series:
      - { series: 'millrace_records_parked{app="a",step="s"}', values: 0x20 5x9 0x1 5x30 }
    alert_rule_test:
      - { alertname: MillraceRecordsParked, eval_time: 30m }
      - alertname: MillraceRecordsParked
        eval_time: 50m
        exp_alerts:
          - exp_labels: { app: a, severity: ticket }
            exp_annotations:
              { summary: "a: Records wait behind dead letters", runbook: "docs/runbooks.md#millracerecordsparked" }
