"""The real `sam local invoke` and `start-api`, in Docker, on what `sam build` made.

It pulls no image: the base is a shell and a C library copied from this machine. The store runs in a
container too, on a network of its own, since the functions' containers cannot reach our loopback.
"""

import json
import os
import re
import shutil
import subprocess
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from checks.harness import (
    DEMO_TOKEN,
    ROOT,
    Api,
    aws_env,
    background,
    expect,
    free_port,
    program,
    request,
    run,
    serve,
    wait_until,
)

NAME = f"thingstead-check-{os.getpid()}"
FLAGS = [
    *("--invoke-image", f"{NAME}:base", "--skip-pull-image", "--docker-network", NAME),
    *("--parameter-overrides", "Architecture=x86_64 LocalEndpoint=http://store:8000"),
]


def import_base_image() -> None:
    tools = {f"bin/{name}": str(shutil.which(name)) for name in ["sh", "mv", "chmod"]}
    linked = run(["ldd", *tools.values(), program(), *(ROOT / ".aws-sam/build").glob("*/bootstrap")])
    libraries = {path.lstrip("/"): path for path in re.findall(r"(/\S+) \(0x", linked)}
    with tempfile.NamedTemporaryFile(suffix=".tar") as file:
        with tarfile.open(file.name, "w", dereference=True) as archive:
            for inside, path in (tools | libraries).items():
                archive.add(path, inside)
        run(["docker", "import", "--change", "WORKDIR /var/task", file.name, f"{NAME}:base"])


def remove_images() -> None:
    run(["docker", "rmi", "--force", *run(["docker", "images", "--quiet", NAME]).split()])


@contextmanager
def store() -> Iterator[None]:
    with ExitStack() as cleanup:
        import_base_image()
        cleanup.callback(remove_images)
        run(["docker", "network", "create", NAME])
        cleanup.callback(run, ["docker", "network", "rm", NAME])
        container = ["--name", NAME, "--network", NAME, "--network-alias", "store", "-v", f"{program()}:/thingstead:ro"]
        demo = ["/thingstead", "serve", "--demo", "--no-worker", "--dynamodb-listen", "0.0.0.0:8000", "--insecure"]
        run(["docker", "run", "--detach", *container, f"{NAME}:base", *demo])
        cleanup.callback(run, ["docker", "rm", "--force", NAME])
        wait_until(lambda: "listening" in run(["docker", "logs", NAME]), "the store", pause=0.5)
        yield


def check_reply(case: dict[str, Any], reply: Any, tool: str) -> None:
    """Holds a function's reply against its entry in events/expected.json."""
    body = json.loads(reply.get("body") or "null") if "status" in case else reply
    expect([reply.get("statusCode"), body], [case.get("status"), case["has"]], f"{tool} {case['event']}")


def cases() -> Any:
    return json.loads((ROOT / "events/expected.json").read_text())


def invoke_all(env: dict[str, str]) -> None:
    logs = ""
    for case in cases():
        function = case["event"].split("/")[0].capitalize() + "Function"
        command = ["sam", "local", "invoke", function, "--event", f"events/{case['event']}", *FLAGS]
        done = subprocess.run(command, env=env, cwd=ROOT, text=True, capture_output=True)
        assert done.returncode == 0, done.stderr
        check_reply(case, json.loads(done.stdout), "sam local invoke")
        logs += done.stderr
    refusals = [json.loads(line) for line in logs.splitlines() if '"refused"' in line]
    expect([bool(line["span"]["request_id"]) for line in refusals], [True, True], "logs are JSON with a request id")
    expect(re.findall(r"ts[udt]_\w+", logs), [], "logs hold no token")


def through_the_routes(env: dict[str, str]) -> None:
    port = free_port()
    command = ["sam", "local", "start-api", "--host", "127.0.0.1", "--port", str(port), "--warm-containers", "LAZY"]
    with background([*command, *FLAGS], port, env):
        api, things = Api(port, DEMO_TOKEN), "/v1/domains/demo-store/things"
        device = Api(port, api.call("POST", f"{things}?keys=true", {"thing": "door.1"}).json["token"])
        device.call("POST", f"{things}/door.1/metrics", {"timestamp": "2025-08-11T15:00:00Z", "open": True})
        read = api.get(f"{things}/door.1/metrics?from=2025-08-11T17:00:00%2B02:00")
        expect(read, {"items": [{"open": True}]}, "sam local start-api: create, write and read")

        # A function that lacks the path would answer `no_route`, and so would the default route.
        for pattern in api.get("/openapi.json")["paths"]:
            reply = request(port, "GET", re.sub(r"\{\w+}", "x", pattern))
            expect(reply.status in (200, 401, 405), True, f"sam local start-api routes {pattern}")
        expect(request(port, "GET", "/v1/nothing").json, {"code": "no_route"}, "sam local start-api: the default route")


def main() -> None:
    with serve() as unused, store():
        env = aws_env(unused.dynamodb)
        invoke_all(env)
        through_the_routes(env)


if __name__ == "__main__":
    main()
