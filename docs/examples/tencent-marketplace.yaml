secret: ${VERIFYONCE_SECRET}
admin: {password: "${ADMIN_PASSWORD}"}
clients:
  - {name: orders, key: "${ORDERS_KEY}"}
vendors:
  # A seller in Tencent Cloud's marketplace. The gateway's signature comes from open-source clients.
  # Each seller has its own path, fields and codes, and a 0 can be a match or a mismatch: take them from the listing.
  # Those here are Shumai's. That they and their billing also hold in the marketplace is inferred.
  - name: marketplace
    kind: generic
    endpoint: https://ap-beijing.cloudmarket-apigw.com/your-service/mobile_three/check
    key_id: ${VENDOR_KEY_ID}  # the secretId of your order
    key_secret: ${VENDOR_KEY} # its secretKey
    price: "0.30"             # from the listing
    rate: {limit: 20, window: 1s}
    mapping:
      encoding: form
      fields: {phone: mobile, id_number: idcard, name: name}
      computed_headers:
        request-id: "{{.UUID}}"
        Authorization: >-
          {"id": "{{.KeyID}}", "x-date": "{{.HTTPDate}}",
          "signature": "{{print "x-date: " .HTTPDate | hmac_sha1 .KeySecret | base64}}"}
      reply:
        code: [code, data.result]
        request_id: data.order_no
        carrier: data.channel
        carrier_codes: {cmcc: china_mobile, cucc: china_unicom, ctcc: china_telecom, gdcc: china_broadnet}
      codes:
        # The seller's.
        - {code: 200/200/0, means: match, billing: billed}
        - {code: 200/200/1, means: mismatch, billing: billed}
        - {code: 200/200/2, means: no_record, billing: free}
        - {code: "*/400", means: rejected, billing: free}
        - {code: "*/603", means: locked_out, billing: free}
        # The gateway's. A stale date gets 403, and the rest is inferred from what the HTTP statuses mean.
        - {code: "40[13]", means: locked_out, billing: free}
        - {code: "429", means: throttled, billing: free}
