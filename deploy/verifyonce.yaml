# The config of compose.yaml, which is reloaded when it changes. Secrets come from .env; put your own vendor under vendors.
redis:
  url: redis://redis:6379/0
  password: ${REDIS_PASSWORD}
database:
  url: mysql://verifyonce:${MYSQL_PASSWORD}@mysql:3306/verifyonce
secret: ${VERIFYONCE_SECRET}
admin: {password: "${ADMIN_PASSWORD}"}
clients:
  - {name: default, key: "${VERIFYONCE_KEY}"}
vendors:
  - name: main
    kind: generic
    endpoint: ${VENDOR_ENDPOINT}
    token: ${VENDOR_KEY}
    price: "0.30"
    rate: {limit: 20, window: 1s}
