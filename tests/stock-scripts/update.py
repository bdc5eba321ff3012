"""Adds the scripts of generators' and themes' releases to src/browser/stock_scripts.txt.

See docs/internals/testing.md.
"""

import argparse
import hashlib
import io
import json
import re
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

LIST = Path(__file__).parents[2] / "src/browser/stock_scripts.txt"
# This and the two fingerprints must agree with stock_scripts.rs.
TOKEN = re.compile(
    rb""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|//#[^\n]*|/\* <!\[CDATA\[ \*/|([A-Za-z_$]+)""", re.DOTALL
)
PLACEHOLDER = re.compile(rb"\{\{[ #/].*?\}\}|\{\{\w+\}\}|\{%.*?%\}|\{#.*?#\}|<\?php.*?\?>", re.DOTALL)
INLINE = re.compile(rb"<script(?: type=.text/javascript.)?>(.*?)</script>", re.DOTALL)
# Such an inline script reloads the page, or redirects a fragment.
ACTIVE = re.compile(rb"WebSocket|fragmentMap")

Files = dict[str, bytes]


def text_fingerprint(code: bytes) -> str:
    return hashlib.sha256(b"".join(code.split())).hexdigest()[:16]


def names_fingerprint(code: bytes) -> str:
    names = (name for name in TOKEN.findall(code) if name not in (b"", b"true", b"false", b"null"))
    return hashlib.sha256(b"".join(name + b" " for name in names)).hexdigest()[:16]


def run(*command: str | Path, folder: Path | None = None) -> bytes:
    return subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout


def untar(archive: bytes, wanted: re.Pattern[str]) -> Files:
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        found = ((member.name, tar.extractfile(member)) for member in tar if member.isfile())
        return {name: file.read() for name, file in found if file and wanted.search(name)}


def newest(versions: list[str], count: int) -> list[str]:
    released = [version for version in versions if re.fullmatch(r"[\d.]+", version)]
    return sorted(released, key=lambda version: [int(part) for part in version.split(".")])[-count:]


def pypi(name: str, count: int, wanted: re.Pattern[str], folder: Path) -> Iterator[Files]:
    pip = [sys.executable, "-m", "pip", "--disable-pip-version-check"]
    listed = run(*pip, "index", "versions", "--ignore-requires-python", name).decode()
    for version in newest(re.findall(r"[\w.]+", listed.split("versions:")[1].splitlines()[0]), count):
        options = ["--no-deps", "--only-binary", ":all:", "--ignore-requires-python", "--dest", str(folder)]
        # Some releases have no wheel.
        subprocess.run([*pip, "download", *options, f"{name}=={version}"], capture_output=True, check=False)
        for wheel in folder.glob("*.whl"):
            with zipfile.ZipFile(wheel) as files:
                yield {path: files.read(path) for path in files.namelist() if wanted.search(path)}
            wheel.unlink()


def npm(name: str, count: int, wanted: re.Pattern[str], folder: Path) -> Iterator[Files]:
    versions = newest(json.loads(run("npm", "view", "--json", name, "versions")), count)
    run("npm", "pack", "--ignore-scripts", *(f"{name}@{version}" for version in versions), folder=folder)
    return (untar(archive.read_bytes(), wanted) for archive in folder.glob("*.tgz"))


def crate(name: str, count: int, wanted: re.Pattern[str], folder: Path) -> Iterator[Files]:
    """`name` ends with the first two parts of the versions, whose last part is counted down."""
    name, series = name.split("@")
    latest = re.search(rb"version: [\d.]+\.(\d+)", run("cargo", "info", f"{name}@{series}", folder=folder))
    last = int(latest[1]) if latest else 0
    for patch in range(max(0, last + 1 - count), last + 1):
        subprocess.run(["cargo", "info", f"{name}@{series}.{patch}"], cwd=folder, capture_output=True, check=False)
        for archive in Path.home().glob(f".cargo/registry/cache/*/{name}-{series}.{patch}.crate"):
            yield untar(archive.read_bytes(), wanted)


def debian(name: str, _: int, wanted: re.Pattern[str], folder: Path) -> Iterator[Files]:
    run("apt-get", "download", name, folder=folder)
    return (untar(run("dpkg-deb", "--fsys-tarfile", package), wanted) for package in folder.glob("*.deb"))


def git_tags(clone: str, count: int, wanted: re.Pattern[str], _: Path) -> Iterator[Files]:
    for tag in newest(run("git", "-C", clone, "tag").decode().split(), count):
        paths = run("git", "-C", clone, "ls-tree", "-r", "--name-only", tag).decode().splitlines()
        yield {path: run("git", "-C", clone, "show", f"{tag}:{path}") for path in paths if wanted.search(path)}


@dataclass(frozen=True)
class Source:
    """The newest `count` releases of a package. Each pattern names the files, or the templates with inline scripts,
    that have one `ScriptReach`."""

    download: Callable[[str, int, re.Pattern[str], Path], Iterator[Files]]
    name: str
    count: int
    inert: str = "^$"
    underscored: str = "^$"
    anchors: str = "^$"
    search: str = "^$"


JQUERY = r"/(jquery(-[\d.]+|-migrate)?(\.slim)?|underscore(-umd)?(-[\d.]+)?)([.-]min)?\.js$"
SPHINX = r"(doctools|sphinx_highlight|_sphinx_javascript_frameworks_compat|sidebar|documentation_options)"
MDBOOK = r"/(theme(/searcher)?|front-end/(js|searcher|templates))/([\w.]+\.js(\.hbs)?|index\.hbs)$"
WORDPRESS = (
    r"^wp-includes/(js/(wp-emoji-loader|comment-reply|jquery/jquery(-migrate)?)(\.min)?\.js|theme-templates\.php"
    r"|(blocks|js/dist/script-modules/block-library)/(navigation|image|search|query|file)/view(-modal)?\.min\.js)$"
)
SOURCES = [
    Source(
        pypi,
        "sphinx",
        80,
        inert=rf"themes/(basic|classic)/(static/{SPHINX}\.js(_t|\.jinja)?|(searchbox|domainindex)\.html)$|{JQUERY}",
        search=r"themes/basic/static/searchtools\.js$",
    ),
    Source(pypi, "sphinxcontrib-jquery", 5, inert=rf"/{SPHINX}\.js$|{JQUERY}"),
    Source(pypi, "python-docs-theme", 30, inert=r"/(copybutton|menu|sidebar|themetoggle|search-focus)\.js(_t)?$"),
    Source(pypi, "sphinx-rtd-theme", 20, inert=r"/(js/theme\.js|layout\.html)$"),
    Source(pypi, "furo", 30, inert=r"/(scripts/furo\.js|base\.html)$"),
    Source(pypi, "sphinx-copybutton", 10, inert=r"/clipboard\.min\.js$", anchors=r"/copybutton\.js_t$"),
    Source(
        pypi,
        "mkdocs",
        20,
        inert=rf"/(bootstrap(\.bundle)?\.min|darkmode|theme(_extra)?|search/main)\.js$|themes/\w+/base\.html$|{JQUERY}",
        anchors=r"/js/base\.js$",
    ),
    Source(
        pypi,
        "mkdocs-material",
        100,
        underscored=r"/(bundle\.\w+\.min\.js|partials/javascripts/(base|content|palette|announce|outdated)\.html)$",
    ),
    Source(crate, "mdbook@0.4", 25, inert=MDBOOK),
    Source(crate, "mdbook-html@0.5", 25, inert=MDBOOK),
    Source(npm, "jquery", 30, inert=rf"/dist{JQUERY}"),
    Source(npm, "@highlightjs/cdn-assets", 20, inert=r"^package/highlight\.min\.js$"),
    Source(debian, "libjs-jquery", 1, inert=JQUERY),
    Source(debian, "libjs-underscore", 1, inert=JQUERY),
    Source(debian, "libjs-sphinxdoc", 1, inert=rf"/{SPHINX}\.js$", search=r"/searchtools\.js$"),
    Source(debian, "wordpress", 1, anchors=WORDPRESS.replace("^", "/")),
]


def fingerprints(path: str, code: bytes) -> Iterator[tuple[str, str]]:
    """Each with the first word of the name that a site gives the file, or "-" for an inline script."""
    stem = re.split(r"[.-]", path.rpartition("/")[2])[0]
    if re.search(r"(\.html|index\.hbs|\.php)$", path):
        scripts = (script for script in INLINE.findall(code) if not ACTIVE.search(script))
        yield from ((names_fingerprint(PLACEHOLDER.sub(b"", script)), "-") for script in scripts)
    elif "wp-emoji-loader" in path:
        yield from ((names_fingerprint(start + code), "-") for start in (b"", b"window._wpemojiSettings = {};"))
    elif not path.endswith(".js") or b"{{ resource" in code:
        yield names_fingerprint(PLACEHOLDER.sub(b"", code)), stem
    else:
        yield text_fingerprint(code), stem


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packages", nargs="*", help="the packages to read (default: all)")
    parser.add_argument("--wordpress", metavar="CLONE", help="a git clone of WordPress, with a tag for each release")
    options = parser.parse_args()
    sources = [source for source in SOURCES if not options.packages or source.name in options.packages]
    if options.wordpress:
        sources.append(Source(git_tags, options.wordpress, 120, anchors=WORDPRESS))
    lines = {line[:16]: line for line in LIST.read_text().splitlines()}
    for source in sources:
        label = "wordpress" if source.download is git_tags else re.sub(r"@[\d.]+$", "", source.name)
        kinds = {kind: getattr(source, kind) for kind in ("inert", "underscored", "anchors", "search")}
        with tempfile.TemporaryDirectory() as folder:
            for files in source.download(source.name, source.count, re.compile("|".join(kinds.values())), Path(folder)):
                for path, code in files.items():
                    kind = next(kind for kind, pattern in kinds.items() if re.search(pattern, path))
                    for fingerprint, stem in fingerprints(path, code):
                        lines.setdefault(fingerprint, f"{fingerprint} {kind} {stem} {label}")
        LIST.write_text("".join(f"{line}\n" for line in sorted(lines.values(), key=lambda line: line.split()[::-1])))
        print(f"{label}: {len(lines)} scripts in all", flush=True)


if __name__ == "__main__":
    main()
