# docs/operations.md says what to do for each. Every API process reports the shared gauges, hence max.
groups:
  - name: verifyonce
    rules:
      - alert: VerifyonceCallsInDoubt
        # The gauge restarts each day and falls when a late answer arrives, so compare it with its recent low.
        expr: max by (vendor) (verifyonce_calls_in_doubt_today - min_over_time(verifyonce_calls_in_doubt_today[15m])) >= 5
        labels: {severity: warning}
        annotations: {summary: "Calls to {{ $labels.vendor }} may have been billed without a response"}
      - alert: VerifyonceBudgetNearlySpent
        expr: max by (vendor, period) (verifyonce_budget_used_ratio) >= 0.9
        labels: {severity: warning}
        annotations: {summary: "The {{ $labels.period }} budget of {{ $labels.vendor }} is 90% spent"}
      - alert: VerifyonceClientBudgetNearlySpent
        expr: max by (client, period) (verifyonce_client_budget_used_ratio) >= 0.9
        labels: {severity: warning}
        annotations: {summary: "The {{ $labels.period }} budget of the client {{ $labels.client }} is 90% spent"}
      - alert: VerifyonceGuessing
        expr: >-
          max by (client) (verifyonce_failed_today{cause="too_many_attempts"}
          - min_over_time(verifyonce_failed_today{cause="too_many_attempts"}[15m])) >= 5
        labels: {severity: warning}
        annotations: {summary: "The client {{ $labels.client }} is trying many identities with one phone or ID number"}
      - alert: VerifyonceReloadFailed
        expr: verifyonce_reload_failed == 1
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} rejected its new config; see its log for the cause"}
      - alert: VerifyonceBacklogOld
        expr: >-
          max by (priority) (verifyonce_backlog_oldest_seconds{priority="interactive"} > 60
          or verifyonce_backlog_oldest_seconds{priority="bulk"} > 6 * 3600)
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "The {{ $labels.priority }} queue is not keeping up"}
      - alert: VerifyonceBreakerOpen
        expr: max by (vendor) (verifyonce_breaker_open) == 1
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.vendor }} is failing, so its circuit breaker allows only probe calls"}
      - alert: VerifyonceNoWorkers
        expr: max(verifyonce_workers) == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: No worker is running}
      - alert: VerifyonceRedisNotReady
        expr: verifyonce_redis_ready == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} cannot use Redis; see its /readyz for the cause"}
      - alert: VerifyonceLogUnwritable
        expr: verifyonce_log_writable == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} cannot write its log, and rejects every request that needs an audit line"}
      - alert: VerifyonceRedisSlow
        expr: max(verifyonce_redis_write_seconds) > 0.5
        for: 2m
        labels: {severity: warning}
        annotations: {summary: Redis is slow to make writes durable}
      - alert: VerifyonceRedisFilling
        expr: max(verifyonce_redis_memory_used_ratio) > 0.7
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "Redis uses over 70% of maxmemory, and new jobs are rejected from 80%"}
      - alert: VerifyonceWebhooksGivenUp
        expr: max by (client) (verifyonce_webhooks_given_up_today - min_over_time(verifyonce_webhooks_given_up_today[15m])) >= 1
        labels: {severity: warning}
        annotations: {summary: "Some webhooks to {{ $labels.client }} were not delivered, and their retries are exhausted"}
      - alert: VerifyonceCondition
        # The conditions that no rule above covers. docs/alerts.md lists them all.
        expr: >-
          max by (condition, severity, subject, check) (verifyonce_condition_active{condition=~"backlog_full|queue_paused|quota_spent"}
          or verifyonce_condition_active{condition=~"vendor_down|vendor_throttling|verdict_shift|history_.+|notifications_failing"}
          or verifyonce_condition_active{condition=~"(vendor|client)_budget_(reserve|spent)"}) == 1
        for: 2m
        annotations: {summary: "The condition {{ $labels.condition }} is active: {{ $labels.subject }} {{ $labels.check }}"}
      - alert: VerifyonceBlind
        expr: absent(verifyonce_workers)
        for: 1m
        labels: {severity: critical}
        annotations: {summary: No API process is up and reaching Redis}
