#!/bin/sh
curl -sS --fail-with-body "$VERIFYONCE_URL/v1/verifications" \
  -H "Authorization: Bearer $VERIFYONCE_KEY" -H 'Prefer: wait=30' \
  -d '{"phone": "13800000001", "id_number": "119999196001010019", "name": "测甲乙"}'
