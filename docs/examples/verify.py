import json, os, time, urllib.request


def call(path, body=None):
    request = urllib.request.Request(
        os.environ["VERIFYONCE_URL"] + "/v1/verifications" + path,
        data=body and json.dumps(body).encode(),
        headers={"Authorization": "Bearer " + os.environ["VERIFYONCE_KEY"], "Prefer": "wait=30"},
    )
    with urllib.request.urlopen(request, timeout=40) as response:
        return json.load(response)


result = call("", {"phone": "13800000001", "id_number": "119999196001010019", "name": "测甲乙"})
while result["status"] in ("queued", "running"):
    time.sleep(0.5)
    result = call("/" + result["id"])
print(result.get("verdict") or result["error"]["message"])
