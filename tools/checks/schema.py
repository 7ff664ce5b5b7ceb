"""Schemathesis on the OpenAPI document: no 5xx, and no reply outside the schema."""

import os
import tempfile
from pathlib import Path

from checks.harness import expect, run, serve

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
# A channel's test would call whatever URL was made up. The others would end the run's own token, domain or thing.
LEFT_OUT = ["test_channel", "revoke_my_token", "delete_domain", "delete_thing"]
# So that requests get past the access check, and meet data.
CONFIG = """
[parameters]
"path.domain" = "demo-farm"
"path.thing" = "tank-1"
"path.username" = "demo"
"""


def main() -> None:
    # With no worker, nothing is delivered to the channels that it makes.
    with serve("--demo", "--no-worker") as server, tempfile.TemporaryDirectory() as scratch:
        (Path(scratch) / "schemathesis.toml").write_text(CONFIG)
        command = ["schemathesis", "run", f"http://127.0.0.1:{server.port}/openapi.json", "--checks", CHECKS]
        command += ["--header", f"Authorization: Bearer {server.token}", "--phases", "examples,fuzzing", "--seed", "1"]
        command += ["--max-examples", os.environ.get("EXAMPLES", "12"), "--generation-database", "none", "--no-color"]
        command += [word for name in LEFT_OUT for word in ("--exclude-operation-id", name)]
        output = run(command, cwd=Path(scratch))
        expect(
            "passed" in output, True, f"schemathesis: {output[output.index('Test cases:') :].split('Seed')[0].strip()}"
        )


if __name__ == "__main__":
    main()
