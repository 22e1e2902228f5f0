secret: ${VERIFYONCE_SECRET}
admin: {password: "${ADMIN_PASSWORD}"}
clients:
  - {name: orders, key: "${ORDERS_KEY}"}
vendors:
  # Qiniu (七牛云). The protocol and codes come from Qiniu's reference. All billing is inferred.
  # Its replies have no request id. Its flagship product, whose path has /plus, also says which field disagrees.
  - name: qiniu
    kind: generic
    endpoint: https://ap-gate-z0.qiniuapi.com/faceref/threemeta/check
    key_id: ${VENDOR_KEY_ID}  # AccessKey
    key_secret: ${VENDOR_KEY} # SecretKey
    price: "0.40"             # the list price
    rate: {limit: 20, window: 1s}
    mapping:
      encoding: json
      fields: {phone: mobile, id_number: cert_no, name: cert_name}
      headers: {Content-Type: application/json}
      computed_headers:
        Authorization: >-
          Qiniu {{.KeyID}}:{{printf "%s %s\nHost: %s\nContent-Type: %s\n\n%s" .Method .Path .Host .ContentType .Body
          | hmac_sha1 .KeySecret | base64url}}
      reply:
        code: [result_code, extern_info.@fromstr.checkResultDetail] # extern_info is JSON inside a string
      codes:
        - {code: 200/OK, means: match, billing: billed}
        - {code: 200/THREEMETA_MATCH_FAIL/2, means: mismatch, billing: billed, detail: name_and_id_number}
        - {code: 200/THREEMETA_MATCH_FAIL/3, means: mismatch, billing: billed, detail: name}
        - {code: 200/THREEMETA_MATCH_FAIL/4, means: mismatch, billing: billed, detail: id_number}
        - {code: 200/THREEMETA_MATCH_FAIL/5, means: mismatch, billing: billed, detail: other}
        - {code: 200/THREEMETA_MATCH_FAIL, means: mismatch, billing: billed}
        - {code: 200/FOURMETA_MATCH_FAIL, means: mismatch, billing: billed} # as one of Qiniu's examples has it
        - {code: "*/INITIALIZE_INVALID_CERT_NO", means: rejected, billing: free}
        - {code: "*/INITIALIZE_INVALID_CERT_NAME", means: rejected, billing: free}
        - {code: "*/INITIALIZE_INVALID_MOBILE_NO", means: rejected, billing: free}
        - {code: "*/THREEMETA_THIRDPARTY_ERROR", means: unavailable, billing: in_doubt}
        - {code: "*/SYSTEM_ERROR", means: unavailable, billing: in_doubt}
        # Inferred from what the HTTP statuses mean.
        - {code: "40[13]", means: locked_out, billing: free}
        - {code: "429", means: throttled, billing: free}
