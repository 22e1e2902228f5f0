openapi: 3.0.3
info:
  title: verifyonce
  version: "1"
  description: Verifies that a phone number, a Chinese ID number and a name (an identity) match. Every request is safe to repeat.
  license: {name: MIT}
servers: [{url: /}]
security: [{key: []}]
paths:
  /v1/verifications:
    post:
      operationId: submit
      summary: Verify one identity
      parameters: [$ref: "#/components/parameters/Prefer"]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Request"}}}
      responses:
        "200": {$ref: "#/components/responses/Verification"}
        "202":
          description: Accepted, and not finished yet.
          headers:
            Location: {required: true, description: Where to poll., schema: {type: string}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Verification"}}}
        "400": &problem {$ref: "#/components/responses/Problem"}
        "401": *problem
        "413": *problem
        "422": *problem
        "429": &later {$ref: "#/components/responses/Later"}
        "500": &internal {$ref: "#/components/responses/Internal"}
        "503": *later
  /v1/verifications/{id}:
    get:
      operationId: get
      summary: Read a verification that this client has requested
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
        - $ref: "#/components/parameters/Prefer"
      responses:
        "200": {$ref: "#/components/responses/Verification"}
        "401": *problem
        "404": *problem
        "422": *problem
        "500": *internal
        "503": *later
    delete:
      operationId: cancel
      summary: Withdraw this client's requests for a verification
      description: The verification fails as cancelled and is not billed, unless another client requests it or its call has been sent.
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
      responses:
        "200": {$ref: "#/components/responses/Verification"}
        "401": *problem
        "404": *problem
        "422": *problem
        "500": *internal
        "503": *later
  /v1/verifications/batch:
    post:
      operationId: batch
      summary: Verify up to 1,000 identities at bulk priority, or estimate their cost
      parameters: [$ref: "#/components/parameters/Prefer"]
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/BatchRequest"}}}
      responses:
        "200": &batch {$ref: "#/components/responses/Batch"}
        "202": *batch
        "400": *problem
        "401": *problem
        "413": *problem
        "422": *problem
        "429": *later
        "500": *internal
        "503": *later
  /v1/verifications/lookup:
    post:
      operationId: lookup
      summary: Read up to 1,000 verifications
      parameters: [$ref: "#/components/parameters/Prefer"]
      requestBody: &ids
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/LookupRequest"}}}
      responses: &byIds
        "200": *batch
        "400": *problem
        "401": *problem
        "413": *problem
        "422": *problem
        "500": *internal
        "503": *later
  /v1/verifications/cancel:
    post:
      operationId: cancelMany
      summary: Cancel up to 1,000 verifications
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/CancelRequest"}}}
      responses: *byIds
components:
  securitySchemes:
    key: {type: http, scheme: bearer}
  parameters:
    Prefer:
      name: Prefer
      in: header
      description: wait=N delays the response until the outcome is final or N seconds pass, 60 at most.
      schema: {type: string, example: wait=30}
  responses:
    Verification:
      description: The verification.
      content: {application/json: {schema: {$ref: "#/components/schemas/Verification"}}}
    Batch:
      description: One item for each item or id of the request, in the same order.
      content: {application/json: {schema: {$ref: "#/components/schemas/Batch"}}}
    Problem:
      description: The request was rejected at no cost. After `unavailable` it may have been accepted, but a retry is not billed twice.
      content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}
    Internal:
      description: >-
        An unexpected error, with the code `internal`. The server's log has the cause under the response's X-Request-Id.
        The request may have been accepted, but a retry is not billed twice.
      content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}
    Later:
      description: Send the request again later.
      headers:
        Retry-After: {required: true, description: Seconds., schema: {type: integer}}
      content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}
  schemas:
    Request:
      type: object
      additionalProperties: false
      required: [name]
      description: Give exactly the fields of the check.
      properties:
        check: {$ref: "#/components/schemas/Check"}
        phone: {type: string, example: "13800000001", x-go-type-skip-optional-pointer: true}
        id_number: {type: string, x-go-type-skip-optional-pointer: true}
        name: {type: string}
        max_age: &maxAge {type: integer, minimum: 60, description: Do not reuse a stored result that is older than this many seconds.}
        notify: &notify {type: boolean, description: Send this client's webhook when the verification finishes.}
        deadline: &deadline {type: number, minimum: 0.001, description: Seconds after which no call may start for this request.}
        reference: &reference {type: string, pattern: "^[!-~]{0,64}$", description: "An order or consent number, for the audit log and the ledger."}
        purpose: &purpose {type: string, pattern: "^[!-~]{0,64}$", description: "The reason for the request, for the audit log and the ledger."}
        group: &group {type: string, pattern: "^[!-~]{0,64}$", description: "A label for cancelling these requests and not the client's others."}
        max_cost: &maxCost
          {type: string, pattern: '^\d{1,9}(\.\d{1,6})?$', description: The maximum that this request may be charged for each identity.}
    BatchRequest:
      type: object
      additionalProperties: false
      required: [items]
      properties:
        items: {type: array, maxItems: 1000, items: {$ref: "#/components/schemas/Request"}}
        dry_run: {type: boolean, description: Return an estimate and spend nothing.}
        check: {$ref: "#/components/schemas/Check"}
        max_age: *maxAge
        notify: *notify
        deadline: *deadline
        reference: *reference
        purpose: *purpose
        group: *group
        max_cost: *maxCost
    LookupRequest:
      type: object
      additionalProperties: false
      required: [ids]
      properties:
        ids: {type: array, maxItems: 1000, items: {type: string}}
    CancelRequest:
      type: object
      additionalProperties: false
      required: [ids]
      properties:
        ids: {type: array, maxItems: 1000, items: {type: string}}
        group: *group
    Check: {type: string, enum: [phone_id_name, id_name, phone_name], description: The fields to verify. The default is phone_id_name.}
    Status: {type: string, enum: [queued, running, completed, failed]}
    Verdict: {type: string, enum: [match, mismatch, no_record, unsupported]}
    Source: {type: string, enum: [new, joined, stored], description: "Only on submissions: a new job, an open one or a stored result."}
    Verification:
      type: object
      additionalProperties: false
      required: [id, check, status, created_at]
      properties: &verification
        id: {type: string}
        check: {$ref: "#/components/schemas/Check"}
        status: {$ref: "#/components/schemas/Status"}
        verdict: {$ref: "#/components/schemas/Verdict"}
        detail: {type: string, description: "The field that does not match, if the vendor reports it."}
        carrier: {type: string}
        vendor: {type: string, description: 'The vendor that gave the verdict, or "imported".'}
        simulated: {type: boolean, description: "True if the simulator gave the verdict, which then proves nothing."}
        source: {$ref: "#/components/schemas/Source"}
        created_at: {type: string, format: date-time}
        finished_at: {type: string, format: date-time}
        invalidated_at: {type: string, format: date-time, description: When an operator revoked the verdict. Submit the identity again.}
        error: {$ref: "#/components/schemas/Failure"}
        max_cost: {type: string, description: "In a dry run: the most that the item can cost. Absent if it is free."}
    Item:
      type: object
      additionalProperties: false
      description: A verification or, with no status, the error that rejected the item. In a dry run, only a source or an error, and max_cost.
      properties: *verification
    Batch:
      type: object
      additionalProperties: false
      required: [items]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Item"}}
        estimate: {$ref: "#/components/schemas/Estimate"}
    Estimate:
      type: object
      additionalProperties: false
      required: [new, duplicate, stored, invalid, cost, max_cost, seconds, backlog_seconds]
      properties:
        new: {type: integer}
        duplicate: {type: integer, description: "Repeated in the batch, or being verified already."}
        stored: {type: integer}
        invalid: {type: integer}
        unchecked: {type: integer, description: "Items counted as new without a lookup, since the dry-run quota is used up."}
        cost: {type: string, description: The cost if each new identity is billed once by the first vendor of its route.}
        max_cost: {type: string, description: "The cost at the highest price, if every retry of an in-doubt call is billed. It includes identities that are being verified already."}
        budget_left: {type: string, description: "Today's budget left for bulk requests. Absent unless the client or every vendor has a budget."}
        seconds: {type: number, format: double, description: The estimated duration at the vendors' rate limits.}
        backlog_seconds: {type: number, format: double, description: The part of `seconds` spent waiting for earlier bulk jobs.}
    Failure:
      type: object
      additionalProperties: false
      required: [code, message, retryable]
      properties:
        code: {type: string}
        message: {type: string}
        retryable: {type: boolean}
        retry_at: {type: string, format: date-time, description: "If retryable: the time from which a submission starts a new job."}
        errors: &fieldErrors {type: array, items: {$ref: "#/components/schemas/FieldError"}}
    FieldError:
      type: object
      additionalProperties: false
      required: [field, code, message]
      properties:
        field: {type: string}
        code: {type: string}
        message: {type: string}
    Problem:
      type: object
      additionalProperties: false
      required: [type, title, status, code, detail]
      properties:
        type: {type: string}
        title: {type: string}
        status: {type: integer}
        code: {type: string}
        detail: {type: string}
        errors: *fieldErrors
        items: {type: array, items: {$ref: "#/components/schemas/Item"}}
        estimate: {$ref: "#/components/schemas/Estimate"}
