"""Runs Schemathesis on the OpenAPI document. No reply may be a 5xx or differ from the schema."""

import os
import tempfile
from pathlib import Path

from checks.harness import expect, run, serve

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
# `test_channel` would call a randomly generated URL. The others would remove the run's own token, domain or thing.
EXCLUDED_OPERATIONS = ["test_channel", "revoke_my_token", "delete_domain", "delete_thing", "rename_thing", "move_thing"]
# With the names of existing entities, requests pass the access check and reach real data.
CONFIG = """
[parameters]
"path.domain" = "demo-farm"
"path.thing" = "tank-1"
"path.username" = "demo"
"""


def main() -> None:
    # The worker is off, so nothing is delivered to the channels that Schemathesis creates.
    with serve("--demo", "--no-worker") as server, tempfile.TemporaryDirectory() as scratch:
        (Path(scratch) / "schemathesis.toml").write_text(CONFIG)
        command = ["schemathesis", "run", f"http://127.0.0.1:{server.port}/openapi.json", "--checks", CHECKS]
        command += ["--header", f"Authorization: Bearer {server.token}", "--phases", "examples,fuzzing", "--seed", "1"]
        command += ["--max-examples", os.environ.get("EXAMPLES", "12"), "--generation-database", "none", "--no-color"]
        command += [word for name in EXCLUDED_OPERATIONS for word in ("--exclude-operation-id", name)]
        output = run(command, cwd=Path(scratch))
        summary = output[output.index("Test cases:") :].split("Seed")[0].strip()
        expect("passed" in output, True, f"schemathesis: {summary}")


if __name__ == "__main__":
    main()
