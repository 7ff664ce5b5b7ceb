"""Checks that `thingstead doctor` passes against `serve`, and fails when the worker is off."""

import subprocess

from checks.harness import Api, expect, serve

HTTP_FUNCTIONS = ["metrics", "console", "users", "domains", "memberships", "things", "alerts", "adapters", "portal"]
CHECKS = [*HTTP_FUNCTIONS, "reading", "gzip", "encoding", "stream", "tick", "rule", "cleanup"]


def check_doctor(api: Api, description: str, failing: tuple[str, ...] = (), wait: int = 60) -> None:
    """Runs `doctor`. Exactly the checks in `failing` must fail, and `doctor` must leave no domain behind."""
    domains = api.get("/v1/domains")["items"]
    result = subprocess.run(api.command("doctor", "--wait", str(wait)), text=True, capture_output=True)
    print(result.stdout + result.stderr, end="", flush=True)
    outcomes = sorted(line.split()[1::-1] for line in result.stdout.splitlines())
    expected = sorted([check, "FAIL" if check in failing else "ok"] for check in CHECKS)
    expect([outcomes, result.returncode], [expected, 1 if failing else 0], description)
    expect(api.get("/v1/domains")["items"], domains, "doctor has deleted its domain")


def main() -> None:
    with serve() as server:
        check_doctor(server, "doctor passes against serve")
    with serve("--no-worker") as server:
        check_doctor(server, "doctor notices that there is no worker", failing=("stream", "tick", "rule"), wait=2)


if __name__ == "__main__":
    main()
