# Alerts are posted to ALERT_URL. For mail, WeCom or a pager, add that kind of receiver here.
route: {receiver: on-call, group_by: [alertname], group_wait: 30s, repeat_interval: 4h}
receivers:
  - name: on-call
    webhook_configs: [{url_file: /tmp/alert-url}]
