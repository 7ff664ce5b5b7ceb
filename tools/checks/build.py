"""`sam build`, and what must hold for the binaries that it makes."""

import zlib

from checks.harness import FUNCTIONS, ROOT, aws_env, expect, program, run, serve

BUILT = ROOT / ".aws-sam/build"
MAX_ZIPPED = 5_000_000
EMULATOR = ["dynoxide", "sqlite"]


def main() -> None:
    with serve() as server:
        run(["sam", "build", "--parameter-overrides", "Architecture=x86_64"], aws_env(server.dynamodb))
    local = program().read_bytes().lower()
    expect([word.encode() in local for word in EMULATOR], [True, True], "the emulator's marks are found where it is")
    for function in FUNCTIONS:
        binary = (BUILT / f"{function.capitalize()}Function/bootstrap").read_bytes()
        zipped = len(zlib.compress(binary))
        crates = run(["cargo", "tree", "--edges", "normal", "--package", f"thingstead-{function}"])
        found = [word for word in EMULATOR if word in crates or word.encode() in binary.lower()]
        expect([zipped <= MAX_ZIPPED, found], [True, []], f"{function} zips to {zipped:,} bytes, with no emulator")


if __name__ == "__main__":
    main()
