"""`thingstead doctor` against `serve`: it passes, and without the worker it fails."""

import subprocess

from checks.harness import Api, expect, serve

FUNCTIONS = ["metrics", "console", "users", "domains", "memberships", "things", "alerts", "adapters"]
CHECKS = [*FUNCTIONS, "reading", "gzip", "encoding", "stream", "tick", "rule", "cleanup"]


def examine(api: Api, what: str, failing: tuple[str, ...] = (), wait: int = 60) -> None:
    """Exactly the checks in `failing` must fail, and no domain may stay."""
    domains = api.get("/v1/domains")["items"]
    done = subprocess.run(api.command("doctor", "--wait", str(wait)), text=True, capture_output=True)
    print(done.stdout + done.stderr, end="", flush=True)
    results = sorted(line.split()[1::-1] for line in done.stdout.splitlines())
    expected = sorted([check, "FAIL" if check in failing else "ok"] for check in CHECKS)
    expect([results, done.returncode], [expected, 1 if failing else 0], what)
    expect(api.get("/v1/domains")["items"], domains, "doctor has deleted its domain")


def main() -> None:
    with serve() as server:
        examine(server, "doctor passes against serve")
    with serve("--no-worker") as server:
        examine(server, "doctor notices that there is no worker", failing=("stream", "tick", "rule"), wait=2)


if __name__ == "__main__":
    main()
