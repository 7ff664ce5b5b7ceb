"""Runs `sam build` for x86_64. `checks.binaries`, `checks.sam_local` and `checks.deploy` use the result."""

from checks.harness import FUNCTIONS, ROOT, expect, run
from checks.moto import moto

BUILT = ROOT / ".aws-sam/build"


def main() -> None:
    # SAM's endpoint is moto, and not the embedded store, so that this build need not wait for the debug program.
    with moto() as env:
        run(["sam", "build", "--parameter-overrides", "Architecture=x86_64"], env)
    built = sorted(binary.parent.name for binary in BUILT.glob("*/bootstrap"))
    expect(built, [f"{function.capitalize()}Function" for function in FUNCTIONS], "sam build builds every function")


if __name__ == "__main__":
    main()
