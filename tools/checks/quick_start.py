"""Runs the commands in the README's section "A first reading", and the curl commands that `serve` prints."""

import json
import re
import tempfile
from pathlib import Path

from checks.harness import ROOT, expect, run, serve, wait_until


def check_readme() -> None:
    section = (ROOT / "README.md").read_text().split("## A first reading\n")[1].split("\n## ")[0]
    commands, documented_output = re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)[:2]
    with tempfile.TemporaryDirectory() as home, serve(data=Path(home) / "thingstead-data") as server:
        script = commands.replace("127.0.0.1:8080", f"127.0.0.1:{server.port}")
        output = run(["bash", "-euc", script], cwd=Path(home))
        expect(
            output.endswith(json.dumps(json.loads(documented_output), separators=(",", ":"))),
            True,
            f"the README: {output}",
        )


def check_demo() -> None:
    with serve("--demo") as server:
        wait_until(lambda: server.process.log.read_text().count("curl") == 2, "the curl lines")
        current_user, daily_values = (
            run(["bash", "-c", line]) for line in re.findall(r"curl .*", server.process.log.read_text())
        )
        expect(json.loads(current_user), {"username": "admin"}, "the first curl line")
        expect(len(json.loads(daily_values)["items"]) >= 7, True, "the demo's curl line")
        latest = "/v1/domains/demo-farm/things/tank-1/metrics/latest"
        before = server.get(latest)["last_seen"]
        wait_until(lambda: server.get(latest)["last_seen"] != before, "a new simulated reading", pause=0.5)


def main() -> None:
    check_readme()
    check_demo()


if __name__ == "__main__":
    main()
