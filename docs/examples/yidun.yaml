secret: ${VERIFYONCE_SECRET}
admin: {password: "${ADMIN_PASSWORD}"}
clients:
  - {name: orders, key: "${ORDERS_KEY}"}
vendors:
  # NetEase Yidun (网易易盾). The request comes from Yidun's SDK. What status and reasonType mean comes from third parties.
  # isPayed says whether a call was billed. The billing in the table is inferred, and applies only if it is absent.
  - name: yidun
    kind: generic
    endpoint: https://verify.dun.163.com/v1/mobile/check
    key_id: ${VENDOR_KEY_ID}  # secretId
    key_secret: ${VENDOR_KEY} # secretKey
    price: "0.30"             # from your contract
    rate: {limit: 20, window: 1s}
    mapping:
      encoding: form
      fields: {phone: phone, id_number: cardNo, name: name}
      constants: {businessId: your-business-id, version: v1}
      computed_fields:
        secretId: "{{.KeyID}}"
        timestamp: "{{.UnixMilli}}"
        nonce: "{{.Nonce}}"
        signature: '{{print (pairs "" "" .Fields) .KeySecret | md5 | hex}}'
      reply:
        code: [code, result.status, result.reasonType]
        billed: result.isPayed
        request_id: result.taskId
        carrier: result.mobileType
        carrier_codes: {1: china_mobile, 2: china_unicom, 3: china_telecom}
      codes:
        - {code: 200/200/1, means: match, billing: billed}
        - {code: "200/200/[023]/4", means: rejected, billing: free}
        - {code: 200/200/2/20, means: mismatch, billing: billed, detail: id_number}
        - {code: 200/200/2/21, means: mismatch, billing: billed, detail: name}
        - {code: 200/200/2/22, means: mismatch, billing: billed, detail: name_and_id_number}
        - {code: 200/200/2, means: mismatch, billing: billed}
        - {code: 200/200/3, means: no_record, billing: free}
        # Status 0 is "undecided". How its reasons are handled is inferred.
        - {code: "200/200/0/[35]", means: no_record, billing: free} # no record; a number that is out of service
        - {code: 200/200/0/6, means: unsupported, billing: free}    # an unknown carrier
        - {code: 200/200/0, means: unavailable, billing: in_doubt}
        # Unconfirmed: a wrong secretId, and a wrong signature.
        - {code: "*/401", means: locked_out, billing: free}
        - {code: "*/410", means: locked_out, billing: free}
        # Inferred from what the HTTP statuses mean.
        - {code: "40[13]", means: locked_out, billing: free}
        - {code: "429", means: throttled, billing: free}
