"""Runs `serve` on a small file system that fills up. Mounting the file system needs root."""

import errno
import itertools
import json
import tempfile
from pathlib import Path

from checks.harness import Api, expect, request, run, serve

METRICS = "/v1/domains/acme/things/t1/metrics"


def fill_disk(file: Path) -> None:
    try:
        file.write_bytes(bytes(64 << 20))
    except OSError as error:
        assert error.errno == errno.ENOSPC


def write(api: Api, number: int) -> int:
    body = json.dumps({"timestamp": 1_700_000_000 + number, "n": number, "text": "x" * 2_000})
    reply = request(api.port, "POST", METRICS, body, api.token)
    assert reply.status == 200 or (reply.status == 503 and reply.headers["retry-after"]), reply.body
    return reply.status


def check_full_disk(disk: Path) -> None:
    numbers = itertools.count()
    acknowledged: set[int] = set()

    def write_some(api: Api, count: int) -> list[int]:
        statuses = {number: write(api, number) for number in itertools.islice(numbers, count)}
        acknowledged.update(number for number, status in statuses.items() if status == 200)
        return list(statuses.values())

    def lost_readings(api: Api) -> list[int]:
        return sorted(acknowledged - {item["n"] for item in api.get(f"{METRICS}?fields=n&limit=10000")["items"]})

    with serve(data=disk / "data") as api:
        api.call("POST", "/v1/domains", {"domain": "acme"})
        write_some(api, 20)
        fill_disk(disk / "filler")
        expect(any(write_some(api, 1) == [503] for _ in range(2_000)), True, "a full disk gives a 503")
        write_some(api, 20)
        expect(lost_readings(api), [], "every acknowledged reading can be read while the disk is full")
        (disk / "filler").unlink()
        expect(write_some(api, 20), [200] * 20, "writes succeed once space is free, without a restart")
    with serve(data=disk / "data") as api:
        expect(lost_readings(api), [], "no reading is lost after a restart")


def main() -> None:
    with tempfile.TemporaryDirectory() as disk:
        run(["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", disk])
        try:
            check_full_disk(Path(disk))
        finally:
            run(["umount", disk])


if __name__ == "__main__":
    main()
