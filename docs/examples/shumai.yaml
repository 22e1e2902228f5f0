secret: ${VERIFYONCE_SECRET}
admin: {password: "${ADMIN_PASSWORD}"}
clients:
  - {name: orders, key: "${ORDERS_KEY}"}
vendors:
  # Shumai (数脉). The protocol, codes and billing come from open-source clients, not from Shumai's own reference.
  # The path /v4/mobile_three/check/detail numbers its results differently, so this table is wrong for it.
  - name: shumai
    kind: generic
    endpoint: https://api.shumaidata.com/v4/mobile_three/check
    key_id: ${VENDOR_KEY_ID}  # appid
    key_secret: ${VENDOR_KEY} # app_security
    price: "0.30"             # from your contract
    rate: {limit: 20, window: 1s}
    mapping:
      method: GET
      encoding: query
      fields: {phone: mobile, id_number: idcard, name: name}
      computed_fields:
        appid: "{{.KeyID}}"
        timestamp: "{{.UnixMilli}}"
        sign: '{{print .KeyID "&" .UnixMilli "&" .KeySecret | md5 | hex}}'
      reply:
        code: [code, data.result]
        request_id: data.order_no
        carrier: data.channel
        carrier_codes: {cmcc: china_mobile, cucc: china_unicom, ctcc: china_telecom, gdcc: china_broadnet}
      codes:
        - {code: 200/200/0, means: match, billing: billed}
        - {code: 200/200/1, means: mismatch, billing: billed}
        - {code: 200/200/2, means: no_record, billing: free}
        # That these two are free is inferred.
        - {code: "*/400", means: rejected, billing: free}
        - {code: "*/603", means: locked_out, billing: free}
        # Inferred from what the HTTP statuses mean.
        - {code: "40[13]", means: locked_out, billing: free}
        - {code: "429", means: throttled, billing: free}
