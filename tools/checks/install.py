"""Runs `cargo install` from a git URL and from packaged crates, and tries each program outside the checkout.

Both installs are debug builds, which reuse the dependencies that were compiled for the tests.
"""

import json
import tarfile
import tempfile
from pathlib import Path

from checks.harness import ROOT, TARGET, Api, background, expect, free_port, run

INSTALL = ["cargo", "install", "--debug", "--quiet", "--target-dir", str(TARGET / "install")]
INSTALL += ["--locked", f"--config=build.build-dir={json.dumps(str(TARGET))}"]
# A packaged crate does not include the workspace's profile, so these flags repeat it.
PROFILE = ["--config=profile.dev.debug=false", '--config=profile.dev.package."*".opt-level=1']


def install_from_git(folder: Path) -> None:
    run([*INSTALL, "--root", folder, "--git", ROOT.as_uri(), "thingstead"], cwd=folder)


def install_from_packages(folder: Path) -> None:
    run(["cargo", "package", "--workspace", "--locked", "--no-verify", "--allow-dirty", "--target-dir", folder])
    for package in (folder / "package").glob("*.crate"):
        with tarfile.open(package) as archive:
            archive.extractall(folder / "crates", filter="data")
    crates = {crate.name.rsplit("-", 1)[0]: crate for crate in (folder / "crates").iterdir()}
    program_crate = crates.pop("thingstead")
    # The workspace's lock file has the same versions as the package's, but names no registry for the patched crates.
    (program_crate / "Cargo.lock").write_bytes((ROOT / "Cargo.lock").read_bytes())
    patches = [f"--config=patch.crates-io.{name}.path={json.dumps(str(path))}" for name, path in crates.items()]
    run(["cargo", "metadata", "--format-version", "1", *patches], cwd=program_crate)
    unoptimised = [f"--config=profile.dev.package.{name}.opt-level=0" for name in crates]
    run([*INSTALL, *PROFILE, *unoptimised, *patches, "--root", folder, "--path", program_crate], cwd=folder)


def check_installed_program(folder: Path, label: str) -> None:
    binary = folder / "bin/thingstead"
    port = free_port()
    (folder / "logger.csv").write_text("Datum;Temperatur\n25.04.2025 13:05;18,5\n")
    with background([binary, "serve", "--listen", f"127.0.0.1:{port}"], port, cwd=folder):
        expect(Api(port, "").get("/openapi.json"), {"info": {"title": "Thingstead"}}, f"{label}: the program serves")
        api = Api(port, (folder / "thingstead-data/admin-token").read_text().strip())
        run(api.command("domain", "create", "acme", "--timezone", "Europe/Berlin", binary=binary), cwd=folder)
        run(api.command("import", "logger.csv", "--domain", "acme", "--thing", "s1", binary=binary), cwd=folder)
        reading = {"timestamp": "2025-04-25T11:05:00Z", "Temperatur": 18.5}
        expect(api.get("/v1/domains/acme/things/s1/metrics"), {"items": [reading]}, f"{label}: the program imports")


def main() -> None:
    for install in (install_from_git, install_from_packages):
        with tempfile.TemporaryDirectory() as scratch:
            install(Path(scratch))
            check_installed_program(Path(scratch), install.__name__)


if __name__ == "__main__":
    main()
