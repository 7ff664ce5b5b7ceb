"""The baseline for bench.cold_start: a boto3 handler that makes the metrics function's calls for a write."""

import hashlib
import json
import time
from datetime import UTC, datetime
from typing import Any

import boto3

CACHE_SECONDS = 4

dynamodb = boto3.client("dynamodb")
allowed_until: dict[tuple[str, str, str], float] = {}


def is_allowed(token: str, domain: str, thing: str) -> bool:
    if time.monotonic() < allowed_until.get((token, domain, thing), 0):
        return True
    keys = {
        "iot-tokens": {"Keys": [{"id": {"S": hashlib.sha256(token.encode()).hexdigest()[:32]}}]},
        "iot-domains": {"Keys": [{"domain": {"S": domain}}]},
        "iot-things": {"Keys": [{"domain": {"S": domain}, "thing": {"S": thing}}]},
    }
    found = dynamodb.batch_get_item(RequestItems=keys, ReturnConsumedCapacity="TOTAL")["Responses"]
    if (
        not all(found.get(table) for table in keys)
        or found["iot-tokens"][0]["thing_id"] != found["iot-things"][0]["$id"]
    ):
        return False
    allowed_until[token, domain, thing] = time.monotonic() + CACHE_SECONDS
    return True


def handler(event: dict[str, Any], _context: object) -> dict[str, object]:
    domain = event["pathParameters"]["domain"]
    thing = event["pathParameters"]["thing"]
    if not is_allowed(event["headers"]["authorization"].split()[1], domain, thing):
        return {"statusCode": 401}
    fields = json.loads(event["body"])
    timestamp = datetime.fromisoformat(fields.pop("timestamp")).astimezone(UTC)
    dynamodb.update_item(
        TableName="iot-metrics",
        Key={"domain.thing": {"S": f"{domain}.{thing}"}, "timestamp": {"S": f"{timestamp:%Y-%m-%dT%H:%M:%S.%f}000Z"}},
        UpdateExpression="SET " + ",".join(f"#{index}=:{index}" for index in range(len(fields))),
        ExpressionAttributeNames={f"#{index}": name for index, name in enumerate(fields)},
        ExpressionAttributeValues={f":{index}": {"N": str(value)} for index, value in enumerate(fields.values())},
        ReturnConsumedCapacity="TOTAL",
    )
    return {"statusCode": 200, "headers": {"content-type": "application/json"}, "body": '{"stored":1}'}
