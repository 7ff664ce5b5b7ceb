"""Runs `sam local invoke` and `sam local start-api` in Docker, on the output of `checks.build`.

The check pulls no image: the base image is a shell and a C library copied from the host. The store listens on the
host's address on Docker's bridge, because the functions' containers cannot reach the host's loopback.
"""

import json
import os
import re
import shutil
import subprocess
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from ipaddress import ip_network
from typing import Any

from checks.doctor import check_doctor
from checks.harness import (
    DEMO_TOKEN,
    ROOT,
    Api,
    Server,
    aws_env,
    background,
    expect,
    free_port,
    request,
    run,
    serve,
)

# API Gateway passes a body that is not text in base64. `sam local` does so only for the types that a REST API of the
# template lists, and answers 502 to other bodies that are not UTF-8. This API exists only to list the types.
BINARY_TYPES = """
  BinaryTypes:
    Type: AWS::Serverless::Api
    Properties:
      StageName: $default
      BinaryMediaTypes: [application/octet-stream, application/csv]
      DefinitionBody: { swagger: "2.0", paths: {} }
"""


@contextmanager
def base_image() -> Iterator[str]:
    name = f"thingstead-check-{os.getpid()}"
    tools = {f"bin/{tool}": str(shutil.which(tool)) for tool in ["sh", "mv", "chmod"]}
    linked = run(["ldd", *tools.values(), *(ROOT / ".aws-sam/build").glob("*/bootstrap")])
    libraries = {path.lstrip("/"): path for path in re.findall(r"(/\S+) \(0x", linked)}
    with tempfile.NamedTemporaryFile(suffix=".tar") as file:
        with tarfile.open(file.name, "w", dereference=True) as archive:
            for path_in_image, path in (tools | libraries).items():
                archive.add(path, path_in_image)
        run(["docker", "import", "--change", "WORKDIR /var/task", file.name, f"{name}:base"])
    try:
        yield f"{name}:base"
    finally:
        # SAM has built its own image from the base, under the same name, and may have left containers running.
        images = run(["docker", "images", "--format", "{{.Repository}}:{{.Tag}}", name]).split()
        filters = [f"--filter=ancestor={image}" for image in images]
        if containers := run(["docker", "ps", "--all", "--quiet", *filters]).split():
            run(["docker", "rm", "--force", *containers])
        run(["docker", "rmi", *images])


def bridge_address() -> str:
    """The host's address on Docker's bridge. A new bridge reports no gateway, and uses the subnet's first address."""
    config = json.loads(run(["docker", "network", "inspect", "bridge"]))[0]["IPAM"]["Config"][0]
    return str(config.get("Gateway") or ip_network(config["Subnet"])[1])


def check_reply(case: dict[str, Any], reply: Any, tool: str) -> None:
    """Compares a function's reply with its entry in events/expected.json."""
    body = json.loads(reply.get("body") or "null") if "status" in case else reply
    expect([reply.get("statusCode"), body], [case.get("status"), case["has"]], f"{tool} {case['event']}")


def event_cases() -> Any:
    return json.loads((ROOT / "events/expected.json").read_text())


def check_events(flags: list[str], env: dict[str, str]) -> None:
    logs = ""
    for case in event_cases():
        function = case["event"].split("/")[0].capitalize() + "Function"
        command = ["sam", "local", "invoke", function, "--event", f"events/{case['event']}", *flags]
        result = subprocess.run(command, env=env, cwd=ROOT, text=True, capture_output=True)
        assert result.returncode == 0, result.stderr
        try:
            check_reply(case, json.loads(result.stdout), "sam local invoke")
        except (AssertionError, ValueError):
            print(result.stderr)
            raise
        logs += result.stderr
    refusals = [json.loads(line) for line in logs.splitlines() if '"refused"' in line]
    expect([bool(line["span"]["request_id"]) for line in refusals], [True, True], "logs are JSON with a request id")
    expect(re.findall(r"ts[udt]_\w+", logs), [], "logs hold no token")


@contextmanager
def start_api(flags: list[str], env: dict[str, str]) -> Iterator[int]:
    """Runs `sam local start-api`, and yields its port."""
    port = free_port()
    command = ["sam", "local", "start-api", "--host", "127.0.0.1", "--port", str(port), "--warm-containers", "LAZY"]
    with background([*command, *flags], port, env):
        yield port


def check_routes(flags: list[str], env: dict[str, str]) -> None:
    with start_api(flags, env) as port:
        api = Api(port, DEMO_TOKEN)
        things = "/v1/domains/demo-store/things"
        device = Api(port, api.call("POST", f"{things}?keys=true", {"thing": "door.1"}).json["token"])
        device.call("POST", f"{things}/door.1/metrics", {"timestamp": "2025-08-11T15:00:00Z", "open": True})
        readings = api.get(f"{things}/door.1/metrics?from=2025-08-11T17:00:00%2B02:00")
        expect(readings, {"items": [{"open": True}]}, "sam local start-api: create, write and read")

        # A function that lacks the path would answer `no_route`, and so would the default route.
        for pattern in api.get("/openapi.json")["paths"]:
            reply = request(port, "GET", re.sub(r"\{\w+}", "x", pattern.replace("{file}", "main.js")))
            # A route that needs no token, such as a logo's, looks for the item `x`.
            is_missing_item = reply.status == 404 and reply.json["code"] == "not_found"
            is_routed = reply.status in (200, 204, 401, 405) or reply.body == b"0" or is_missing_item
            expect(is_routed, True, f"sam local start-api routes {pattern}")
        expect(request(port, "GET", "/v1/nothing").json, {"code": "no_route"}, "sam local start-api: the default route")


def check_with_doctor(flags: list[str], env: dict[str, str], token: str) -> None:
    built = ROOT / ".aws-sam/build/template.yaml"
    head, resources = built.read_text().split("\nResources:\n")
    # The copy must be in the built template's folder, because the template's paths are relative.
    with tempfile.NamedTemporaryFile("w", dir=built.parent, suffix=".yaml") as template:
        template.write(f"{head}\nResources:{BINARY_TYPES}{resources}")
        template.flush()
        with start_api([*flags, "--template", template.name], env) as port:
            check_doctor(Api(port, token), "doctor passes against sam local start-api")


def sam_flags(image: str, store: Server) -> list[str]:
    parameters = f"Architecture=x86_64 LocalEndpoint={store.dynamodb}"
    flags = ["--invoke-image", image, "--skip-pull-image", "--parameter-overrides", parameters]
    # A function that lost its endpoint would call AWS. This keeps such a call inside its container.
    return [*flags, "--add-host", "dynamodb.us-east-1.amazonaws.com:127.0.0.1"]


def main() -> None:
    # SAM's own endpoint is an empty store, so correct replies prove that the functions use LocalEndpoint.
    with base_image() as image, serve() as empty:
        env = aws_env(empty.dynamodb)
        with serve("--demo", "--no-worker", "--insecure", dynamodb_host=bridge_address()) as store:
            check_events(sam_flags(image, store), env)
            check_routes(sam_flags(image, store), env)
        # `sam local` has neither a stream trigger nor a schedule, so this server is the worker.
        with serve("--insecure", dynamodb_host=bridge_address()) as store:
            check_with_doctor(sam_flags(image, store), env, store.token)


if __name__ == "__main__":
    main()
