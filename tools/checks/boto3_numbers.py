"""Checks which stored numbers boto3 can read, as docs/data-model.md describes."""

import decimal
from decimal import Decimal
from typing import Any

import boto3

from checks.harness import expect, serve

READABLE = ["23.5", "9" * 38, "-" + "9" * 38, "9.9e37", "1e-130", "1." + "1" * 35 + "e-130"]
TOO_LARGE = ["1e38", "-1e38", "3.4028235e38", "9.9e125"]
TOO_PRECISE = ["1." + "1" * 36 + "e-130"]
NUMBERS = READABLE + TOO_LARGE + TOO_PRECISE


def key(number: str) -> dict[str, str]:
    return {"domain.thing": "acme.s1", "timestamp": f"2025-08-11T15:00:{NUMBERS.index(number):02}.000000000Z"}


def unreadable_numbers(table: Any) -> list[str]:
    """The numbers for which boto3's table resource raises an exception. All other numbers must be read exactly."""
    failed = []
    for number in NUMBERS:
        try:
            assert table.get_item(Key=key(number))["Item"]["v"] == Decimal(number), number
        except decimal.DecimalException:
            failed.append(number)
    return failed


def main() -> None:
    with serve() as server:
        server.call("POST", "/v1/domains", {"domain": "acme"})
        for number in NUMBERS:
            body = f'{{"timestamp": "{key(number)["timestamp"]}", "v": {number}}}'
            server.call("POST", "/v1/domains/acme/things/s1/metrics", body)
        session = boto3.Session(aws_access_key_id="dummy", aws_secret_access_key="dummy", region_name="us-east-1")
        client = session.client("dynamodb", endpoint_url=server.dynamodb)
        table = session.resource("dynamodb", endpoint_url=server.dynamodb).Table("iot-metrics")

        rows = client.scan(TableName="iot-metrics")["Items"]
        stored = [Decimal(row["v"]["N"]) for row in sorted(rows, key=lambda row: row["timestamp"]["S"])]
        expect(stored, [Decimal(number) for number in NUMBERS], "the client reads every number")
        expect(
            unreadable_numbers(table),
            TOO_LARGE + TOO_PRECISE,
            "the resource raises from 1e38 on, and past 165 decimals",
        )

        table.put_item(Item=key("3.4028235e38") | {"v": Decimal("3.4028235e38")})
        expect(
            "3.4028235e38" in unreadable_numbers(table),
            True,
            "the resource also raises for a large number that it wrote",
        )
        boto3.dynamodb.types.DYNAMODB_CONTEXT.traps[decimal.Rounded] = False
        expect(unreadable_numbers(table), TOO_PRECISE, "without the Rounded trap, large numbers are read exactly")


if __name__ == "__main__":
    main()
