"""Measures sitemend beside its peers and a floor, and prints Markdown. `tests/bench/run` starts it."""

import argparse
import json
import os
import random
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import TIMED_OUT, Measure, Served, generated, measure, median, nginx, scratch, table

SITEMEND, RIG = os.environ["SITEMEND"], os.environ["RIG"]
# The benchmark stays on loopback, and reads the report. All else is the default.
LOCAL = ["--no-external", "--format", "json"]
COSTS = ["wall", "CPU", "peak memory"]
WAITING_PAGES = 24
MANUAL_FILES = 1000
WORDS = re.findall(r"\w+", "the a of to request client server reads writes each option timeout before after with file")


@dataclass(frozen=True)
class Docs:
    name: str
    pattern: str
    faults: tuple[str, ...]

    def root(self) -> Path:
        found = sorted(Path("/usr/share/doc").glob(self.pattern))
        if not found:
            sys.exit(f"{self.name} are not installed; tests/run installs them")
        return found[-1].resolve()


PYTHON = Docs(
    "The Python docs",
    "python3.*/html",
    ("whatsnew/changelog.html", "glossary.html#index-19", "glossary.html#index-20"),
)
POSTGRESQL = Docs("The PostgreSQL docs", "postgresql-doc-*/html", ())


@dataclass
class Options(argparse.Namespace):
    runs: int = 3
    patience: float = 25
    pages: int = 100_000


def report(run: Measure) -> Any:
    if run.code not in (0, 1):
        sys.exit(f"sitemend ended with {run.code}: {run.errors}")
    return json.loads(run.text())


def commands(site: Served, *flags: str) -> dict[str, list[str]]:
    """Each keeps to the site's origin, and checks fragments."""
    start, own = f"{site.origin}/index.html", re.escape(site.origin + "/")
    audit = [SITEMEND, "audit", start, *LOCAL, *flags]
    # This also warms the file cache.
    measure(audit, site.folder)
    pages = sorted({path for status, _, path in site.take_log() if status == 200 and path.endswith(".html")})
    (site.folder / "pages").write_text("".join(f"{site.origin}{path}\n" for path in pages))
    (site.folder / "linkcheckerrc").write_text("[checking]\nmaxrequestspersecond=100000\n[AnchorCheck]\n")
    return {
        "floor": [RIG, "floor", "pages"],
        "sitemend": audit,
        "lychee": [
            *["lychee", "--no-progress", "--include-fragments", "--files-from", "pages", "--max-retries", "0"],
            *["--include", f"^{own}", "--exclude", ".*", "--host-request-interval", "0s", "--host-concurrency", "16"],
        ],
        # It crawls only below its start address.
        "linkinator": [
            *["linkinator", f"{site.origin}/", "--recurse", "--check-fragments", "--concurrency", "16"],
            *["--verbosity", "error", "--skip", f"^(?!{own})"],
        ],
        "LinkChecker": [
            *["linkchecker", "--config", "linkcheckerrc", "--no-status", "--threads", "16"],
            *["--ignore-url", f"^(?!{own})", start],
        ],
    }


def verdict(tool: str, run: Measure, docs: Docs) -> str:
    if tool == "floor":
        return "checks nothing" if run.code == 0 else "failed"
    if run.code == TIMED_OUT:
        return "stopped"
    if not docs.faults:
        return "none, rightly" if run.code == 0 else "reports a fault"
    text = run.text() + run.errors
    return f"{sum(fault in text for fault in docs.faults)} of {len(docs.faults)}"


def compared(runs: dict[str, Measure]) -> str:
    ours, lychee, floor = runs["sitemend"], runs["lychee"], runs["floor"]
    return (
        f"sitemend is {lychee.wall / ours.wall:.1f} times as fast as lychee, in "
        f"{ours.memory / lychee.memory:.0%} of its memory. It takes {ours.wall / floor.wall:.1f} times as long as the "
        f"floor, and renders {report(ours)['summary']['rendered']} pages."
    )


def peers(options: Options) -> None:
    for docs in (PYTHON, POSTGRESQL):
        with nginx(docs.root()) as site:
            tools = commands(site)
            runs: dict[str, list[Measure]] = {tool: [] for tool in tools}
            # In turns, so that a busy moment costs them all alike. The two slow ones run once.
            for tool in ["floor", "sitemend", "lychee"] * options.runs + ["linkinator", "LinkChecker"]:
                runs[tool].append(measure(tools[tool], site.folder, options.patience))
            middle = {tool: median(all_runs) for tool, all_runs in runs.items()}
            table(
                f"{docs.name}, {report(middle['sitemend'])['summary']['pages']:,} pages",
                ["tool", *COSTS, "known faults found"],
                [[tool, *run.cells(), verdict(tool, run, docs)] for tool, run in middle.items()],
                compared(middle),
            )


def large(_: Options) -> None:
    index = subprocess.run(["rustup", "doc", "--path"], capture_output=True, text=True, check=False).stdout.strip()
    if not Path(index).is_file():
        sys.exit("The Rust docs are not installed; run `rustup component add rust-docs`")
    with nginx(Path(index).parent) as site:
        tools = commands(site, "--render", "never")
        runs = {tool: measure(tools[tool], site.folder) for tool in ("floor", "sitemend", "lychee")}
        table(
            f"The Rust docs, {report(runs['sitemend'])['summary']['pages']:,} pages, with `--render never`",
            ["tool", *COSTS],
            [[tool, *run.cells()] for tool, run in runs.items()],
            compared(runs),
        )


def folders(options: Options) -> None:
    for docs in (PYTHON, POSTGRESQL):
        with scratch() as folder:
            # As it would be published: Debian links some scripts to files outside the folder.
            shutil.copytree(docs.root(), folder / "site", ignore_dangling_symlinks=True)
            tools = {
                "sitemend": [SITEMEND, "audit", "site", *LOCAL],
                "hyperlink": ["hyperlink", "--check-anchors", "site"],
            }
            runs: dict[str, list[Measure]] = {tool: [] for tool in tools}
            for tool in list(tools) * options.runs:
                runs[tool].append(measure(tools[tool], folder, options.patience))
            middle = {tool: median(all_runs) for tool, all_runs in runs.items()}
            summary, ratio = report(middle["sitemend"])["summary"], middle["sitemend"].wall / middle["hyperlink"].wall
            table(
                f"{docs.name} as a folder, {summary['pages']:,} pages",
                ["tool", *COSTS, "known faults found"],
                [[tool, *run.cells(), verdict(tool, run, docs)] for tool, run in middle.items()],
                f"sitemend takes {ratio:.1f} times as long as hyperlink, and renders {summary['rendered']} pages.",
            )


def render(_: Options) -> None:
    with generated(WAITING_PAGES) as origin, scratch() as folder:
        (folder / "pages").write_text("".join(f"{origin}/waiting/{page or ''}\n" for page in range(WAITING_PAGES)))
        loop = measure([RIG, "one-tab", "pages"], folder, 120)
        audit = [SITEMEND, "audit", f"{origin}/waiting/", *LOCAL, "--render", "always"]
        pool = measure(audit, folder, 120)
        done = {"one tab": (loop, int(loop.text() or 0)), "sitemend": (pool, report(pool)["summary"]["rendered"])}
        table(
            "Rendering pages that wait a second for a script",
            ["renderer", "pages", "wall", "pages a second"],
            [[name, str(pages), f"{run.wall:.2f} s", f"{pages / run.wall:.2f}"] for name, (run, pages) in done.items()],
        )


def second(options: Options) -> None:
    with nginx(PYTHON.root()) as site:
        (site.folder / "sitemend.toml").write_text(f"url = '{site.origin}/index.html'\n")
        runs: dict[str, list[Measure]] = {"first": [], "second": []}
        sent = {}
        for _ in range(options.runs):
            shutil.rmtree(site.folder / ".sitemend", ignore_errors=True)
            for name, so_far in runs.items():
                so_far.append(measure([SITEMEND, "sweep", *LOCAL], site.folder))
                sent[name] = sum(size for _, size, _ in site.take_log())
        middle = {name: median(all_runs) for name, all_runs in runs.items()}
        is_same = report(middle["first"])["findings"] == report(middle["second"])["findings"]
        table(
            "A second sweep of the Python docs",
            ["sweep", *COSTS, "bytes sent"],
            [[name, *run.cells(), f"{sent[name]:,}"] for name, run in middle.items()],
            f"The second is {middle['first'].wall / middle['second'].wall:.1f} times as fast, with "
            f"{sent['second'] / sent['first']:.1%} of the bytes and {'the same' if is_same else 'OTHER'} findings.",
        )


def swept(folder: Path, pages: int) -> list[str]:
    run = measure([SITEMEND, "sweep", *LOCAL, "--max-pages", str(pages + 1)], folder)
    # The report can be larger than this script should hold.
    with run.output.open() as lines:
        read = re.search(r'"pages": (\d+)', lines.read(1000))
        lines.seek(0)
        found = sum('"detail": "' in line for line in lines)
    state = sum(file.stat().st_size for file in (folder / ".sitemend").rglob("*"))
    return [
        f"{int(read[1]):,}" if read else "failed",
        *run.cells(),
        f"{run.wall / pages * 1e6:.0f} µs",
        f"{found:,}",
        f"{state / 2**20:.0f} MB",
    ]


def scale(options: Options) -> None:
    rows = []
    for pages, site in ((options.pages // 10, "plain"), (options.pages, "plain"), (options.pages, "footer")):
        with generated(pages) as origin, scratch() as folder:
            (folder / "sitemend.toml").write_text(f"url = '{origin}/{site}/'\n")
            rows.append(["first", "yes" if site == "footer" else "no", *swept(folder, pages)])
            # With a bug on every page, a later sweep has the most to remember.
            if site == "footer":
                rows.append(["second", "yes", *swept(folder, pages)])
    heads = ["sweep", "dead footer link", "pages", *COSTS, "a page", "findings", "state folder"]
    table("A generated site, 50 links a page", heads, rows)


def manual_page(number: int, chance: random.Random) -> str:
    """About 5 KB in six sections, with 30 links to other files and their headings, and 6 to another host."""

    def words(count: int) -> str:
        return " ".join(chance.choices(WORDS, k=count))

    def link(has_fragment: bool) -> str:
        other = chance.randrange(MANUAL_FILES)
        fragment = f"#step-{chance.randrange(6)}" if has_fragment else ""
        return f"[{words(2)}](../part-{other // 50}/page-{other}.md{fragment})"

    blocks = [f"# Page {number}"]
    for step in range(6):
        blocks += [
            f"## Step {step}",
            f"{words(30)} {link(True)} {words(20)} `{words(1)}` {link(False)} **{words(2)}**.",
            "\n".join(f"- {words(6)} {link(item == 0)}" for item in range(3)),
            f"See [{words(2)}](https://example.org/{number}/{step}).",
            f"```sh\n{words(8)}\n```",
        ]
    return "\n\n".join(blocks) + "\n"


def lint(options: Options) -> None:
    tools = {
        "sitemend": [SITEMEND, "lint", "docs"],
        "lychee": ["lychee", "--no-progress", "--offline", "--include-fragments", "docs"],
    }
    with scratch() as folder:
        chance = random.Random(1)
        for number in range(MANUAL_FILES):
            file = folder / f"docs/part-{number // 50}/page-{number}.md"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(manual_page(number, chance))
        (folder / "docs/index.md").write_text("# Start\n\n[a](lost.md), [b](part-0/page-0.md#lost), ![c](lost.png)\n")
        runs: dict[str, list[Measure]] = {tool: [] for tool in tools}
        for tool in list(tools) * options.runs:
            runs[tool].append(measure(tools[tool], folder, options.patience))
        middle = {tool: median(all_runs) for tool, all_runs in runs.items()}
        manual = Docs("", "", ("lost.md", "page-0.md#lost", "lost.png"))
        table(
            f"`lint` of {MANUAL_FILES:,} Markdown files",
            ["tool", *COSTS, "known faults found"],
            [[tool, *run.cells(), verdict(tool, run, manual)] for tool, run in middle.items()],
            f"sitemend is {middle['lychee'].wall / middle['sitemend'].wall:.1f} times as fast as lychee.",
        )


QUICK, SLOW = (peers, folders, render, second, lint), (large, scale)
PARTS: dict[str, Callable[[Options], None]] = {part.__name__: part for part in (*QUICK, *SLOW)}


def describe_machine() -> None:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    versions = []
    others = ("lychee", "hyperlink", "linkinator", "linkchecker")
    for name, program in {"": SITEMEND, **{name: name for name in others}}.items():
        told = subprocess.run([program, "--version"], capture_output=True, text=True, check=False).stdout
        number = re.search(r"\d+\.\d+\.\d+", told)
        versions.append(f"{name or 'sitemend'} {number[0] if number else '(no version)'}")
    print(
        f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else 'an unnamed CPU'}, {memory:.0f} GB, "
        f"load {os.getloadavg()[0]:.1f} at the start; {', '.join(versions)}.\n",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="tests/bench/run", description="See docs/internals/measurements.md.")
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)} (default: all but large and scale)")
    parser.add_argument("--runs", type=int, help=f"runs to take the median of (default: {Options.runs})")
    parser.add_argument("--patience", type=float, help=f"seconds that a peer gets (default: {Options.patience})")
    parser.add_argument("--pages", type=int, help=f"the size of the site for scale (default: {Options.pages})")
    options = parser.parse_args(namespace=Options())
    parts = options.parts or [part.__name__ for part in QUICK]
    if unknown := set(parts) - set(PARTS):
        parser.error(f"there is no part {', '.join(unknown)}; choose from {', '.join(PARTS)}")
    describe_machine()
    for part in parts:
        PARTS[part](options)


if __name__ == "__main__":
    main()
