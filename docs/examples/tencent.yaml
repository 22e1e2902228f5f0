secret: ${VERIFYONCE_SECRET}
admin: {password: "${ADMIN_PASSWORD}"}
clients:
  - {name: orders, key: "${ORDERS_KEY}"}
vendors:
  - name: tencent
    kind: tencent
    key_id: ${VENDOR_KEY_ID}  # SecretId
    key_secret: ${VENDOR_KEY} # SecretKey
    detailed: false           # true says which field disagrees, at another price
    price: "0.30"             # from your contract
    budget: {daily: "300.00"}
