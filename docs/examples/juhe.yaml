secret: ${VERIFYONCE_SECRET}
admin: {password: "${ADMIN_PASSWORD}"}
clients:
  - {name: orders, key: "${ORDERS_KEY}"}
vendors:
  # Juhe API 208. These codes come from open-source clients, not from Juhe's own reference.
  # Their billing is inferred: only error_code 0 is charged. Some give a mismatch as res 2, some as res 0.
  - name: juhe
    kind: generic
    endpoint: https://v.juhe.cn/telecom/query
    price: "0.25"
    rate: {limit: 20, window: 1s}
    mapping:
      encoding: form
      fields: {phone: mobile, id_number: idcard, name: realname}
      constants: {key: "${VENDOR_KEY}", detail: "1", showid: "1", type: "1"}
      reply:
        code: [error_code, result.res, result.rescode]
        request_id: result.orderid
        carrier: result.type
      codes:
        - {code: 200/0/1, means: match, billing: billed}
        - {code: "200/0/[02]/21", means: mismatch, billing: billed, detail: name}
        - {code: "200/0/[02]/22", means: mismatch, billing: billed, detail: id_number}
        - {code: "200/0/[02]/23", means: mismatch, billing: billed, detail: name_and_id_number}
        - {code: "200/0/[02]/33", means: mismatch, billing: billed, detail: name_vs_id_number}
        - {code: "200/0/[02]", means: mismatch, billing: billed}
        - {code: 200/220803, means: no_record, billing: free}
        - {code: "200/22080[124]", means: unavailable, billing: free} # inferred: faults of Juhe's data source
        - {code: "200/22080[789]", means: rejected, billing: free}
        - {code: "200/1000[1-9]", means: locked_out, billing: free}
        - {code: 200/10011, means: throttled, billing: free}
        - {code: "200/1001[23]", means: locked_out, billing: free}
        - {code: "200/1002[01]", means: unavailable, billing: free}
        - {code: 200/10014, means: unavailable, billing: in_doubt}
