"""Runs the commands of docs/resources.md against a new server, and compares each reply with the page."""

import json
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from checks.harness import ROOT, run, serve

PAGE = ROOT / "docs/resources.md"
DOCUMENTED_ADDRESS = "127.0.0.1:8080"

# A command with its documented reply: a status, and a JSON body unless the page says that there is none.
EXAMPLE = re.compile(
    r"```sh\n(?P<command>[^`]*)```\n\n"
    r"Status (?P<status>\d{3})(?:, with no body\.|:\n\n```json\n(?P<body>[^`]*)```)"
)

# Properties whose values differ on every run, with the form that those values must have.
VARYING_PROPERTIES = {
    "joined": re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ"),
    "token": re.compile(r"tst_[0-9a-f]{64}"),
}

# The page's commands print only the body, so this shell function makes curl add the status as a last line.
CURL_WITH_STATUS = """curl() { command curl --silent --show-error --write-out '\\n%{http_code}' "$@"; }\n"""


@dataclass
class Example:
    command: str
    status: int
    body: str


def parse(page: str) -> tuple[str, list[Example]]:
    """The page's first block, which sets the shell's variables, and the examples that follow it."""
    setup, *commands = re.findall(r"```sh\n([^`]*)```", page)
    examples = [
        Example(found["command"], int(found["status"]), found["body"] or "") for found in EXAMPLE.finditer(page)
    ]
    assert examples, "the page has no examples"
    parsed_commands = {example.command for example in examples}
    assert len(examples) == len(commands), f"a command has no documented reply: {set(commands) - parsed_commands}"
    return setup, examples


def mask_varying(properties: dict[str, Any]) -> dict[str, Any]:
    """Replaces each varying value with a constant. A value of the wrong form is kept, so that the comparison fails."""
    masked = dict(properties)
    for name, form in VARYING_PROPERTIES.items():
        value = properties.get(name)
        if isinstance(value, str) and form.fullmatch(value):
            masked[name] = "(varies)"
    return masked


def normalise(body: str) -> str:
    """The body in a form for comparing. That form is text, because in Python `True == 1`."""
    if not body:
        return "no body"
    return json.dumps(json.loads(body, object_hook=mask_varying), sort_keys=True)


def check(example: Example, setup: str, folder: Path) -> None:
    output = run(["bash", "-euc", CURL_WITH_STATUS + setup + example.command], cwd=folder)
    body, status = output.rsplit("\n", 1)
    documented = f"{example.status} {normalise(example.body)}"
    actual = f"{status} {normalise(body)}"
    assert actual == documented, f"{example.command}the page shows: {documented}\nthe reply was:  {actual}"
    print(f"ok: {example.command.splitlines()[0]}", flush=True)


def main() -> None:
    setup, examples = parse(PAGE.read_text())
    assert DOCUMENTED_ADDRESS in setup, f"the page's first block must name {DOCUMENTED_ADDRESS}"
    with tempfile.TemporaryDirectory() as home, serve(data=Path(home) / "thingstead-data") as server:
        setup = setup.replace(DOCUMENTED_ADDRESS, f"127.0.0.1:{server.port}")
        for example in examples:
            check(example, setup, Path(home))


if __name__ == "__main__":
    main()
