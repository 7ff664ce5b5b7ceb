"""A year's daily means from day blocks, in this build and in another, which is how a release is shown to be no slower.

Usage: python -m bench.year_against OTHER_PROGRAM

The other program writes the data folder, so this also reads what that one stored.
"""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench.data import START, YEAR, ndjson, walk
from bench.measure import medians, read, show
from bench.year import DAILY, METRICS
from checks.harness import Api, background, free_port, program, run

ROUNDS = 101


@contextmanager
def serve_folder(binary: Path, folder: Path) -> Iterator[Api]:
    port = free_port()
    with background([binary, "serve", "--no-worker", "--data", folder, "--listen", f"127.0.0.1:{port}"], port):
        yield Api(port, (folder / "admin-token").read_text().strip())


def main() -> None:
    other = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        original = Path(scratch) / "original"
        copy = Path(scratch) / "copy"
        with serve_folder(other, original) as api:
            api.call("POST", "/v1/domains", {"domain": "bench"})
            for batch in walk(START, YEAR):
                api.call("POST", f"{METRICS}?mode=replace", ndjson(batch))
            run(api.command("rebuild", binary=other))
        shutil.copytree(original, copy)
        with serve_folder(program("release"), copy) as ours, serve_folder(other, original) as theirs:
            assert read(ours, DAILY)[0] == read(theirs, DAILY)[0], "the answers differ"
            times = medians([lambda: ours.call("GET", DAILY), lambda: theirs.call("GET", DAILY)], ROUNDS)
    show("this build", times[0], "ms")
    show("the other", times[1], "ms")
    show("this build's share of the other's time", 100 * times[0] / times[1], "%")


if __name__ == "__main__":
    main()
