# Put the variables below in a file .env beside this one. No password has a default.
x-service: &service
  # With any other policy, or with no stop_signal, `docker compose kill -s HUP` would disable restarts.
  restart: always
  stop_signal: SIGTERM
  logging: {driver: json-file, options: {max-size: 100m, max-file: "10", compress: "true"}}

x-verifyonce: &verifyonce
  <<: *service
  build: {context: .., dockerfile: deploy/Dockerfile, args: {GOPROXY: "${GOPROXY:-https://proxy.golang.org,direct}"}}
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    redis: {condition: service_healthy}
    mysql: {condition: service_healthy}
  # The directory, because a mounted file keeps its old content when an editor or git replaces it.
  volumes: [".:/etc/verifyonce:ro"]
  environment:
    REDIS_PASSWORD: ${REDIS_PASSWORD:?set it in .env}
    MYSQL_PASSWORD: ${MYSQL_PASSWORD:?set it in .env}
    VERIFYONCE_SECRET: ${VERIFYONCE_SECRET:?set it in .env}
    ADMIN_PASSWORD: ${ADMIN_PASSWORD:?set it in .env}
    VERIFYONCE_KEY: ${VERIFYONCE_KEY:?set it in .env}
    VENDOR_ENDPOINT: ${VENDOR_ENDPOINT:-}
    VENDOR_KEY_ID: ${VENDOR_KEY_ID:-}
    VENDOR_KEY: ${VENDOR_KEY:-}

x-worker: &worker
  <<: *verifyonce
  command: [worker, --watch-config, --admin-listen, ":8082"]
  stop_grace_period: 6m # Longer than any vendor's timeout, so that paid responses are stored.

services:
  redis:
    image: redis:7.4-alpine
    <<: *service
    command: [redis-server, /etc/redis.conf, --bind, 0.0.0.0, --dir, /data, --requirepass, "${REDIS_PASSWORD:?set it in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    volumes: ["./redis.conf:/etc/redis.conf:ro", "redis:/data"]
    healthcheck: {test: [CMD-SHELL, "redis-cli ping | grep -q PONG"], interval: 2s, retries: 60}

  mysql:
    <<: *service
    image: mysql:9
    command: [--skip-log-bin]
    environment:
      MYSQL_DATABASE: verifyonce
      MYSQL_USER: verifyonce
      MYSQL_PASSWORD: ${MYSQL_PASSWORD:?set it in .env}
      MYSQL_RANDOM_ROOT_PASSWORD: "yes"
    volumes: ["mysql:/var/lib/mysql"]
    # Over TCP, because the temporary server that initialises the database listens only on a socket.
    healthcheck: {test: [CMD, mysqladmin, ping, --host=127.0.0.1, --silent], interval: 5s, retries: 60}
    stop_grace_period: 1m

  api:
    <<: *verifyonce
    command: [api, --watch-config, --listen, ":8080", --admin-listen, ":8081"]
    ports: ["127.0.0.1:8080:8080", "127.0.0.1:8081:8081"]
    stop_grace_period: 30s

  worker-1: *worker
  worker-2: *worker

  prometheus:
    image: prom/prometheus:v3.5.0
    <<: *service
    environment:
      ADMIN_PASSWORD: ${ADMIN_PASSWORD:?set it in .env}
    # Prometheus reads passwords only from files.
    entrypoint: [sh, -c, 'printf %s "$$ADMIN_PASSWORD" >/tmp/admin-password && exec prometheus --config.file=/etc/prometheus/prometheus.yml --storage.tsdb.path=/prometheus']
    volumes: ["./prometheus.yml:/etc/prometheus/prometheus.yml:ro", "./alerts.yml:/etc/prometheus/alerts.yml:ro", "prometheus:/prometheus"]
    ports: ["127.0.0.1:9090:9090"]

  alertmanager:
    image: prom/alertmanager:v0.28.1
    <<: *service
    environment:
      ALERT_URL: ${ALERT_URL:-}
    entrypoint: [sh, -c, 'printf %s "$${ALERT_URL:?set it in .env, because alerts are sent there}" >/tmp/alert-url && exec alertmanager --config.file=/etc/alertmanager/alertmanager.yml --storage.path=/alertmanager']
    volumes: ["./alertmanager.yml:/etc/alertmanager/alertmanager.yml:ro", "alertmanager:/alertmanager"]
    ports: ["127.0.0.1:9093:9093"]

volumes:
  alertmanager:
  mysql:
  redis:
  prometheus:
