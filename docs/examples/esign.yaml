secret: ${VERIFYONCE_SECRET}
admin: {password: "${ADMIN_PASSWORD}"}
clients:
  - {name: orders, key: "${ORDERS_KEY}"}
vendors:
  # eSign (e签宝). The codes come from eSign's reference, and the signed text from open-source clients. All billing is inferred.
  - name: esign
    kind: generic
    endpoint: https://openapi.esign.cn/v2/identity/verify/individual/telecom3Factors
    key_id: ${VENDOR_KEY_ID}  # app ID
    key_secret: ${VENDOR_KEY} # app secret
    price: "0.30"             # from your contract
    rate: {limit: 20, window: 1s}
    mapping:
      encoding: json
      fields: {phone: mobileNo, id_number: idNo, name: name}
      headers: {Accept: "*/*", Content-Type: "application/json; charset=UTF-8", X-Tsign-Open-Auth-Mode: Signature}
      computed_headers:
        X-Tsign-Open-App-Id: "{{.KeyID}}"
        X-Tsign-Open-Ca-Timestamp: "{{.UnixMilli}}"
        Content-MD5: "{{.Body | md5 | base64}}"
        X-Tsign-Open-Ca-Signature: >-
          {{printf "%s\n*/*\n%s\n%s\n\n%s" .Method (.Body | md5 | base64) .ContentType .Path | hmac_sha256 .KeySecret | base64}}
      reply:
        code: [code]
        request_id: data.verifyId
      codes:
        - {code: 200/0, means: match, billing: billed}
        - {code: 200/30504001, means: mismatch, billing: billed}
        - {code: 200/30501010, means: mismatch, billing: billed, detail: id_number}
        - {code: 200/30501006, means: mismatch, billing: billed, detail: name_vs_id_number}
        - {code: 200/30504002, means: no_record, billing: free} # eSign also uses it for a fault of its data source
        - {code: "*/3050010[01]", means: rejected, billing: free}
        - {code: "*/3050011[89]", means: rejected, billing: free}
        - {code: "*/30500120", means: rejected, billing: free}
        - {code: "*/30503107", means: locked_out, billing: free}
        - {code: "*/30504900", means: capped, billing: free}
        # Inferred from what the HTTP statuses mean.
        - {code: "40[13]", means: locked_out, billing: free}
        - {code: "429", means: throttled, billing: free}
