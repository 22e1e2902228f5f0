rule_files: [../../../deploy/alerts.yml]
tests:
  - name: no alert fires for ten minutes, and then every alert does
    interval: 1m
    input_series:
      - {series: 'verifyonce_calls_in_doubt_today{vendor="v"}', values: 40x4 0x5 6x9}
      - {series: 'verifyonce_budget_used_ratio{vendor="v",period="daily"}', values: 0.8x10 0.95x9}
      - {series: 'verifyonce_backlog_oldest_seconds{priority="interactive"}', values: 5x10 90x9}
      - {series: 'verifyonce_backlog_oldest_seconds{priority="bulk"}', values: 3000x20}
      - {series: 'verifyonce_client_budget_used_ratio{client="c",period="daily"}', values: 0.8x10 0.95x9}
      - {series: 'verifyonce_failed_today{client="c",cause="too_many_attempts"}', values: 30x4 0x3 2x1 90x9}
      - {series: 'verifyonce_failed_today{client="c",cause="cancelled"}', values: 0+100x20}
      - {series: verifyonce_reload_failed, values: 0x10 1x9}
      - {series: 'verifyonce_breaker_open{vendor="v"}', values: 0x8 1 0 1x9}
      - {series: verifyonce_redis_ready, values: 1x7 0 1 1 0x9}
      - {series: verifyonce_log_writable, values: 1x7 0 1 1 0x9}
      - {series: verifyonce_redis_write_seconds, values: 0.01x7 1.2 0.01 0.01 1.2x9}
      - {series: verifyonce_redis_memory_used_ratio, values: 0.5x10 0.75x9}
      - {series: 'verifyonce_webhooks_given_up_today{client="c"}', values: 3x4 0x5 1x9}
      - {series: 'verifyonce_condition_active{condition="verdict_shift",severity="warning",subject="v"}', values: _x8 1 stale _ 1x9}
      - {series: 'verifyonce_condition_active{condition="quota_spent",severity="critical"}', values: 0x20}
      - {series: 'verifyonce_condition_active{condition="no_workers",severity="critical"}', values: 0x10 1x9}
      - {series: verifyonce_workers, values: 2x10 0x9}
    promql_expr_test:
      - {eval_time: 10m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 15m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="VerifyonceCallsInDoubt"}', value: 1}
          - {labels: '{alertname="VerifyonceBudgetNearlySpent"}', value: 1}
          - {labels: '{alertname="VerifyonceClientBudgetNearlySpent"}', value: 1}
          - {labels: '{alertname="VerifyonceGuessing"}', value: 1}
          - {labels: '{alertname="VerifyonceReloadFailed"}', value: 1}
          - {labels: '{alertname="VerifyonceBacklogOld"}', value: 1}
          - {labels: '{alertname="VerifyonceBreakerOpen"}', value: 1}
          - {labels: '{alertname="VerifyonceNoWorkers"}', value: 1}
          - {labels: '{alertname="VerifyonceCondition"}', value: 1}
          - {labels: '{alertname="VerifyonceRedisNotReady"}', value: 1}
          - {labels: '{alertname="VerifyonceLogUnwritable"}', value: 1}
          - {labels: '{alertname="VerifyonceRedisSlow"}', value: 1}
          - {labels: '{alertname="VerifyonceRedisFilling"}', value: 1}
          - {labels: '{alertname="VerifyonceWebhooksGivenUp"}', value: 1}
      - eval_time: 30m
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="VerifyonceBlind"}', value: 1}
