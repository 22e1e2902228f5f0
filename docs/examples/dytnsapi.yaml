secret: ${VERIFYONCE_SECRET}
admin: {password: "${ADMIN_PASSWORD}"}
clients:
  - {name: orders, key: "${ORDERS_KEY}"}
vendors:
  # Alibaba Cloud's Cell Phone Number Service (号码百科). Verdicts and billing are documented. What each error code means is inferred.
  - name: dytnsapi
    kind: dytnsapi
    key_id: ${VENDOR_KEY_ID}  # AccessKey ID
    key_secret: ${VENDOR_KEY} # AccessKey secret
    price: "0.30"             # from your contract
    mapping:
      constants: {AuthCode: your-auth-code} # issued when Alibaba approves your application
    checks:                   # the two-field checks, if they are approved too
      id_name: {price: "0.20", mapping: {constants: {AuthCode: your-id-name-auth-code}}}
      phone_name: {price: "0.25", mapping: {constants: {AuthCode: your-phone-name-auth-code}}}
    budget: {daily: "300.00"}
