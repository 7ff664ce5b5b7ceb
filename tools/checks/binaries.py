"""Checks that each function from `checks.build` is small, and contains no code of the embedded store."""

import zlib

from checks.build import BUILT
from checks.harness import FUNCTIONS, expect, program, run

MAX_ZIPPED_BYTES = 5 * 1024 * 1024
EMULATOR_NAMES = ["dynoxide", "sqlite"]


def main() -> None:
    local_program = program().read_bytes().lower()
    missing = [name for name in EMULATOR_NAMES if name.encode() not in local_program]
    expect(missing, [], "the search finds the emulator in the local program")
    for function in FUNCTIONS:
        binary = (BUILT / f"{function.capitalize()}Function/bootstrap").read_bytes()
        zipped = len(zlib.compress(binary))
        expect(zipped <= MAX_ZIPPED_BYTES, True, f"{function} zips to {zipped:,} bytes")
        crates = run(["cargo", "tree", "--edges", "normal", "--package", f"thingstead-{function}"])
        found = [name for name in EMULATOR_NAMES if name in crates or name.encode() in binary.lower()]
        expect(found, [], f"{function} contains no emulator code")


if __name__ == "__main__":
    main()
