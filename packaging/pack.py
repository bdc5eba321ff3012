#!/usr/bin/env python3
"""Packs built sitemend binaries as release archives, wheels and npm packages. See docs/internals/releasing.md."""

import argparse
import hashlib
import importlib.util
import json
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import tomllib
from pathlib import Path

from platforms import PackError, Platform, read_platform

REPOSITORY = Path(__file__).resolve().parent.parent
MANIFEST = tomllib.loads((REPOSITORY / "Cargo.toml").read_text())
VERSION: str = MANIFEST["workspace"]["package"]["version"]
LICENSE: str = MANIFEST["workspace"]["package"]["license"]
DESCRIPTION: str = MANIFEST["package"]["description"]
KEYWORDS: list[str] = MANIFEST["package"]["keywords"]

Binaries = dict[Platform, Path]


def copy_program(source: Path, destination: Path) -> None:
    """Copies a program and makes it executable, which one that has been a CI artifact no longer is."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, destination)
    destination.chmod(0o755)


def run(*command: str | Path, folder: Path) -> None:
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise PackError(f"`{' '.join(map(str, command))}` failed:\n{result.stdout}{result.stderr}")


def without_owner(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


def pack_archives(binaries: Binaries, work: Path, out: Path) -> None:
    for platform, binary in binaries.items():
        name = f"sitemend-{platform.rust_target}"
        copy_program(binary, work / name / "sitemend")
        with tarfile.open(out / f"{name}.tar.gz", "w:gz", compresslevel=6) as archive:
            archive.add(work / name, name, filter=without_owner)
            for extra in ["LICENSE", "README.md", "CHANGELOG.md", "docs", "crawler-config"]:
                archive.add(REPOSITORY / extra, f"{name}/{extra}", filter=without_owner)


def pack_wheels(binaries: Binaries, work: Path, out: Path) -> None:
    """Packs the binary as a wheel's script, which pip puts on the PATH as it is: no Python starts when it runs."""
    # Python spells Cargo's 1.0.0-rc.1 as 1.0.0rc1.
    version = re.sub(r"-(a|b|rc)(?:lpha|eta)?\.?(\d+)$", r"\1\2", VERSION)
    if not re.fullmatch(r"[\d.]+((a|b|rc)\d+)?", version):
        raise PackError(f"a wheel cannot have the version {VERSION}. End it in -alpha.N, -beta.N or -rc.N.")
    for platform, binary in binaries.items():
        tree = work / platform.wheel_tag
        copy_program(binary, tree / f"sitemend-{version}.data/scripts/sitemend")
        info = tree / f"sitemend-{version}.dist-info"
        (info / "licenses").mkdir(parents=True)
        shutil.copy(REPOSITORY / "LICENSE", info / "licenses")
        metadata = [
            "Metadata-Version: 2.4",
            "Name: sitemend",
            f"Version: {version}",
            f"Summary: {DESCRIPTION}",
            f"Keywords: {','.join(KEYWORDS)}",
            f"License-Expression: {LICENSE}",
            "License-File: LICENSE",
            "Description-Content-Type: text/markdown",
            "",
            (REPOSITORY / "README.md").read_text(encoding="utf-8"),
        ]
        (info / "METADATA").write_text("\n".join(metadata), encoding="utf-8")
        (info / "WHEEL").write_text(
            f"Wheel-Version: 1.0\nGenerator: sitemend\nRoot-Is-Purelib: false\nTag: py3-none-{platform.wheel_tag}\n"
        )
        run(sys.executable, "-m", "wheel", "pack", "--dest-dir", out, tree, folder=work)


def pack_npm_package(tree: Path, fields: dict[str, object], out: Path) -> None:
    shutil.copy(REPOSITORY / "LICENSE", tree)
    (tree / "package.json").write_text(json.dumps({**fields, "version": VERSION, "license": LICENSE}, indent=2) + "\n")
    run("npm", "pack", "--offline", "--pack-destination", out, folder=tree)


def pack_npm_packages(binaries: Binaries, work: Path, out: Path) -> None:
    """Packs a package for each binary, and the launcher that depends on them. npm installs only the one that fits."""
    dependencies = {}
    for platform, binary in binaries.items():
        name = f"@sitemend/{platform.system}-{platform.cpu}"
        dependencies[name] = VERSION
        copy_program(binary, work / name / "sitemend")
        fields: dict[str, object] = {
            "name": name,
            "description": f"The binary of the package sitemend, for {platform.rust_target}",
            "os": [platform.system],
            "cpu": [platform.cpu],
            **({"libc": ["glibc"]} if platform.system == "linux" else {}),
            # Yarn would otherwise keep the binary in a zip file, where it cannot be run.
            "preferUnplugged": True,
        }
        pack_npm_package(work / name, fields, out)

    launcher = work / "launcher"
    copy_program(REPOSITORY / "packaging/npm/sitemend.js", launcher / "sitemend.js")
    shutil.copy(REPOSITORY / "README.md", launcher)
    fields = {
        "name": "sitemend",
        "description": DESCRIPTION,
        "keywords": KEYWORDS,
        "bin": {"sitemend": "sitemend.js"},
        "engines": {"node": ">=18"},
        "optionalDependencies": dependencies,
    }
    pack_npm_package(launcher, fields, out)


PACKERS = {"archive": pack_archives, "wheel": pack_wheels, "npm": pack_npm_packages}


def pack(paths: list[Path], kinds: list[str], out: Path) -> None:
    if "wheel" in kinds and not importlib.util.find_spec("wheel"):
        raise PackError("Python's `wheel` is not installed. Run: pip install -r packaging/requirements.txt")
    if "npm" in kinds and not shutil.which("npm"):
        raise PackError("npm is not installed. Install Node.js, or choose other packages with --only.")
    # Whatever lay there would be published with the rest.
    if out.exists() and any(out.iterdir()):
        raise PackError(f"{out} is not empty. Delete it, or give --out another folder.")

    binaries: Binaries = {}
    for path in paths:
        platform = read_platform(path)
        if any(other.rust_target == platform.rust_target for other in binaries):
            raise PackError(f"{path} is a second binary for {platform.rust_target}. Give one for each platform.")
        binaries[platform] = path

    out.mkdir(parents=True, exist_ok=True)
    for kind in kinds:
        with tempfile.TemporaryDirectory() as work:
            PACKERS[kind](binaries, Path(work), out)
    sums = "".join(f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.name}\n" for file in sorted(out.iterdir()))
    (out / "SHA256SUMS").write_text(sums)
    print(sums, end="")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binaries", metavar="BINARY", type=Path, nargs="+", help="one for each platform")
    parser.add_argument("--only", choices=PACKERS, action="append", help="make only this kind; may be repeated")
    parser.add_argument("--out", type=Path, default=Path("dist"), help="a new or empty folder (default: dist)")
    arguments = parser.parse_args()
    try:
        pack(arguments.binaries, arguments.only or list(PACKERS), arguments.out.resolve())
    except (PackError, OSError) as error:
        parser.exit(2, f"error: {error}\n")


if __name__ == "__main__":
    main()
