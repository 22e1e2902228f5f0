secret: ${VERIFYONCE_SECRET}
admin: {password: "${ADMIN_PASSWORD}"}
clients:
  - {name: orders, key: "${ORDERS_KEY}"}
vendors:
  - name: alibaba
    kind: alibaba
    key_id: ${VENDOR_KEY_ID}  # AccessKey ID
    key_secret: ${VENDOR_KEY} # AccessKey secret
    detailed: false           # true says which field disagrees, at another price
    price: "0.30"             # from your contract
    checks:                   # the two-field checks, if you have enabled them
      id_name: {price: "0.20"}
      phone_name: {price: "0.25"}
    budget: {daily: "300.00"}
