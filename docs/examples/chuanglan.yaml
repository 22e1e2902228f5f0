secret: ${VERIFYONCE_SECRET}
admin: {password: "${ADMIN_PASSWORD}"}
clients:
  - {name: orders, key: "${ORDERS_KEY}"}
vendors:
  # Chuanglan (创蓝, 253). The protocol and codes come from open-source clients, not from Chuanglan's own reference.
  # chargeStatus says whether a call was billed. The billing in the table is inferred, and applies only if it is absent.
  - name: chuanglan
    kind: generic
    endpoint: https://api.253.com/open/carriers/carriers-auth
    key_id: ${VENDOR_KEY_ID}  # appId
    key_secret: ${VENDOR_KEY} # appKey
    price: "0.30"             # from your contract
    rate: {limit: 20, window: 1s}
    mapping:
      encoding: form
      fields: {phone: mobile, id_number: idNum, name: name}
      computed_fields: {appId: "{{.KeyID}}", appKey: "{{.KeySecret}}"}
      reply:
        code: [code, data.result]
        billed: chargeStatus
        request_id: data.orderNo
        carrier: data.type
        carrier_codes: {1: china_mobile, 2: china_unicom, 3: china_telecom, 4: china_broadnet}
      codes:
        - {code: 200/200000/01, means: match, billing: billed}
        - {code: 200/200000/02, means: mismatch, billing: billed}
        - {code: 200/200000/03, means: no_record, billing: free}   # inferred from "uncertain"
        - {code: 200/200000/04, means: unsupported, billing: free} # inferred from "failed, or a virtual number"
        - {code: "*/500006", means: locked_out, billing: free}     # a missing appId; add the other errors from your documents
        # Inferred from what the HTTP statuses mean.
        - {code: "400", means: rejected, billing: free}
        - {code: "40[13]", means: locked_out, billing: free}
        - {code: "429", means: throttled, billing: free}
