"""Reads from a binary which systems it runs on, so that no package promises more than its binary keeps."""

import re
import shutil
import struct
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

ELF_MAGIC = b"\x7fELF\x02\x01"
MACH_O_MAGIC = b"\xcf\xfa\xed\xfe"
ELF_CPUS = {62: "x64", 183: "arm64"}
MACH_O_CPUS = {0x01000007: "x64", 0x0100000C: "arm64"}
# Where the oldest macOS stands in the load commands LC_VERSION_MIN_MACOSX and LC_BUILD_VERSION.
MACH_O_VERSION_OFFSETS = {0x24: 8, 0x32: 12}
# The libraries that every glibc system has. A manylinux wheel may need no other.
SYSTEM_LIBRARY = re.compile(r"(lib(c|m|dl|rt|util|pthread|gcc_s)|ld-linux-[\w-]+)\.so\.\d")


class PackError(Exception):
    """A cause, and what to do about it."""


@dataclass(frozen=True)
class Platform:
    """A system and a processor, in Node's words, and the oldest glibc or macOS that will do."""

    system: Literal["linux", "darwin"]
    cpu: str
    oldest: tuple[int, int]

    @property
    def machine(self) -> str:
        return "x86_64" if self.cpu == "x64" else "aarch64"

    @property
    def rust_target(self) -> str:
        return f"{self.machine}-{'unknown-linux-gnu' if self.system == 'linux' else 'apple-darwin'}"

    @property
    def wheel_tag(self) -> str:
        major, minor = self.oldest
        if self.system == "linux":
            return f"manylinux_{major}_{minor}_{self.machine}"
        # From macOS 11 on, pip knows only whole versions.
        if major >= 11 and minor > 0:
            major, minor = major + 1, 0
        return f"macosx_{major}_{minor}_{'x86_64' if self.cpu == 'x64' else 'arm64'}"


def read_platform(binary: Path) -> Platform:
    with binary.open("rb") as file:
        head = file.read(1 << 16)
    try:
        if head.startswith(ELF_MAGIC):
            return Platform("linux", ELF_CPUS[struct.unpack_from("<H", head, 18)[0]], oldest_glibc(binary))
        if head.startswith(MACH_O_MAGIC):
            return Platform("darwin", MACH_O_CPUS[struct.unpack_from("<I", head, 4)[0]], oldest_macos(binary, head))
    except (KeyError, struct.error):
        pass
    raise PackError(f"{binary} is no x86-64 or ARM64 binary for Linux or macOS. Build one: cargo build --release")


def oldest_glibc(binary: Path) -> tuple[int, int]:
    if not shutil.which("readelf"):
        raise PackError("readelf is not installed. Install binutils.")
    command = ["readelf", "--wide", "--dynamic", "--version-info", str(binary.resolve())]
    needs = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    versions = [(int(major), int(minor)) for major, minor in re.findall(r"\bGLIBC_(\d+)\.(\d+)", needs)]
    if not versions:
        raise PackError(f"{binary} is not linked to glibc. Build it for a target that ends in -linux-gnu.")
    for library in re.findall(r"\(NEEDED\).*\[(.+)\]", needs):
        if not SYSTEM_LIBRARY.fullmatch(library):
            raise PackError(f"{binary} needs {library}, which not every Linux has. Link that library statically.")
    return max(versions)


def oldest_macos(binary: Path, head: bytes) -> tuple[int, int]:
    (count,) = struct.unpack_from("<I", head, 16)
    offset = 32
    for _ in range(min(count, len(head) // 8)):
        kind, size = struct.unpack_from("<II", head, offset)
        if kind in MACH_O_VERSION_OFFSETS:
            _, minor, major = struct.unpack_from("<BBH", head, offset + MACH_O_VERSION_OFFSETS[kind])
            return major, minor
        offset += size
    raise PackError(f"{binary} does not say which macOS it needs. Build it with MACOSX_DEPLOYMENT_TARGET set.")
