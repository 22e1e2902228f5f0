global: {scrape_interval: 15s, evaluation_interval: 15s}
rule_files: [alerts.yml]
alerting:
  alertmanagers: [{static_configs: [{targets: ["alertmanager:9093"]}]}]
scrape_configs:
  - job_name: verifyonce
    basic_auth: {username: admin, password_file: /tmp/admin-password}
    static_configs:
      - {targets: ["api:8081"], labels: {program: api}}
      - {targets: ["worker-1:8082", "worker-2:8082"], labels: {program: worker}}
