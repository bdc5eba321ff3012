"""Drives `sitemend lsp` as an editor does, in a MkDocs project that is in no checkout."""

import os
import subprocess
from collections.abc import AsyncIterator
from pathlib import Path
from urllib.parse import unquote, urlparse

import pytest
import pytest_lsp
from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pytest_lsp import ClientServerConfig, LanguageClient

FILES = {
    "mkdocs.yml": "site_name: Tea\nnav:\n  - index.md\n  - guide/brewing.md\n",
    "docs/index.md": "# Tea\n\n😀 See [water](guide/brewing.md#hot-water) and [brewing](guide/brewing.md).\r\n",
    "docs/guide/brewing.md": (
        "# Brewing\n\n![A cup](../cup.png) [Home](../index.md), [below](#hot-water).\n\n## Hot water\n\n## Time\n"
    ),
    "docs/guide/storing.md": "# Storing\n\nAn [old fault](lost.md), and [time](brewing.md#time).\n",
    "docs/cup.png": "",
}


class Editor:
    def __init__(self, client: LanguageClient, root: Path) -> None:
        self.client, self.root = client, root
        self.texts: dict[str, str] = {}

    def uri(self, name: str) -> str:
        return (self.root / name).as_uri()

    def document(self, name: str) -> types.TextDocumentIdentifier:
        return types.TextDocumentIdentifier(self.uri(name))

    def text(self, name: str) -> str:
        return self.texts.get(name) or (self.root / name).read_bytes().decode()

    async def findings(self, name: str) -> list[tuple[str, str]]:
        """Waits for the next findings in that file, and gives the rule and the marked text of each."""
        while True:
            published = await self.client.wait_for_notification(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
            if published.uri == self.uri(name):
                text = self.text(name)
                return [(str(one.code), text[slice(*span(text, one.range))]) for one in published.diagnostics]

    async def open(self, name: str, text: str | None = None) -> list[tuple[str, str]]:
        self.texts[name] = text or self.text(name)
        item = types.TextDocumentItem(self.uri(name), "markdown", 1, self.texts[name])
        self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        return await self.findings(name)

    def type(self, name: str, text: str) -> None:
        self.texts[name] = text
        changed = types.VersionedTextDocumentIdentifier(version=2, uri=self.uri(name))
        change = types.TextDocumentContentChangeWholeDocument(text)
        self.client.text_document_did_change(types.DidChangeTextDocumentParams(changed, [change]))

    def after(self, name: str, words: str) -> types.Position:
        lines = self.text(name)[: self.text(name).index(words) + len(words)].split("\n")
        return types.Position(len(lines) - 1, len(lines[-1].encode("utf-16-le")) // 2)

    def edited(self, edit: types.WorkspaceEdit | None) -> dict[str, str]:
        """Gives the new text of each file that the edit changes."""
        assert edit is not None
        texts = {}
        for uri, edits in (edit.changes or {}).items():
            name = str(Path(unquote(urlparse(uri).path)).relative_to(self.root))
            texts[name] = old = self.text(name)
            for (start, end), new in sorted(((span(old, one.range), one.new_text) for one in edits), reverse=True):
                texts[name] = texts[name][:start] + new + texts[name][end:]
        return texts

    async def fixes(self, name: str, words: str) -> list[tuple[bool | None, str]]:
        place = types.Range(self.after(name, words), self.after(name, words))
        params = types.CodeActionParams(self.document(name), place, types.CodeActionContext([]))
        actions = await self.client.text_document_code_action_async(params)
        return [(action.is_preferred, self.edited(action.edit)[name]) for action in actions]

    async def completions(self, name: str, text: str) -> list[str]:
        await self.open(name, text)
        params = types.CompletionParams(self.document(name), self.after(name, text))
        items = await self.client.text_document_completion_async(params)
        return [self.edited(types.WorkspaceEdit({self.uri(name): [item.text_edit]}))[name] for item in items]

    async def rename_heading(self, name: str, words: str, new: str) -> dict[str, str]:
        params = types.RenameParams(self.document(name), self.after(name, words), new)
        return self.edited(await self.client.text_document_rename_async(params))

    async def rename_file(self, old: str, new: str) -> dict[str, str]:
        params = types.RenameFilesParams([types.FileRename(self.uri(old), self.uri(new))])
        return self.edited(await self.client.workspace_will_rename_files_async(params))


def span(text: str, place: types.Range) -> tuple[int, int]:
    def offset(position: types.Position) -> int:
        lines = text.split("\n")
        before = lines[position.line].encode("utf-16-le")[: 2 * position.character].decode("utf-16-le")
        return sum(len(line) + 1 for line in lines[: position.line]) + len(before)

    return offset(place.start), offset(place.end)


@pytest_lsp.fixture(config=ClientServerConfig(server_command=[os.environ["SITEMEND"], "lsp"]))
async def client(lsp_client: LanguageClient, tmp_path: Path) -> AsyncIterator[None]:
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(text.encode())
    capabilities = pytest_lsp.client_capabilities("neovim")
    await lsp_client.initialize_session(types.InitializeParams(capabilities, root_uri=tmp_path.as_uri()))
    yield
    await lsp_client.shutdown_session()
    assert {name: (tmp_path / name).read_bytes().decode() for name in FILES} == FILES, "the server wrote a file"


@pytest.fixture
def editor(client: LanguageClient, tmp_path: Path) -> Editor:
    return Editor(client, tmp_path)


async def test_findings_follow_the_typing_and_are_placed_in_utf_16(editor: Editor) -> None:
    assert await editor.open("docs/index.md") == []
    editor.type("docs/index.md", "😀😀 [a](gone.md) 日本 cafÃ© [b](guide/brewing.md#cold)\n")
    assert await editor.findings("docs/index.md") == [
        ("dead-link", "gone.md"),
        ("encoding-artifact", "Ã©"),
        ("dead-link", "guide/brewing.md#cold"),
    ]


async def test_an_unsaved_heading_counts_for_the_other_open_files(editor: Editor) -> None:
    await editor.open("docs/index.md")
    await editor.open("docs/guide/brewing.md")
    editor.type("docs/guide/brewing.md", "# Brewing\n")
    assert await editor.findings("docs/index.md") == [("dead-link", "guide/brewing.md#hot-water")]


async def test_html_and_mdx_are_checked_too(editor: Editor) -> None:
    assert await editor.open("docs/a.html", "<!doctype html><p>😀 <img src=lost.png>") == [("dead-link", "lost.png")]
    assert await editor.open("notes/a.mdx", "<Tip>{1 + 1}</Tip>\n\n[a](lost.md)\n") == [("dead-link", "lost.md")]


async def test_a_safe_fix_is_preferred_and_a_guess_is_only_offered(editor: Editor) -> None:
    name = "docs/index.md"
    await editor.open(name, "😀 cafÃ© [a](guide/Brewing.md) [b](guide/storeing.md)\n")
    assert await editor.fixes(name, "cafÃ") == [(True, "😀 café [a](guide/Brewing.md) [b](guide/storeing.md)\n")]
    assert await editor.fixes(name, "/Brew") == [(True, "😀 cafÃ© [a](guide/brewing.md) [b](guide/storeing.md)\n")]
    assert await editor.fixes(name, "/store") == [(False, "😀 cafÃ© [a](guide/Brewing.md) [b](guide/storing.md)\n")]


async def test_pages_and_headings_are_completed_in_a_link_and_nowhere_else(editor: Editor) -> None:
    name = "docs/guide/new.md"
    pages = await editor.completions(name, "😀 [a](st")
    assert {"😀 [a](../index.md", "😀 [a](brewing.md", "😀 [a](storing.md"} <= set(pages)
    headings = await editor.completions(name, "[a](brewing.md#h")
    assert headings == [f"[a](brewing.md#{id}" for id in ("brewing", "hot-water", "time")]
    assert "# Own\n\n[a](#own" in await editor.completions(name, "# Own\n\n[a](#")
    assert '<a href="../brewing/' in await editor.completions(name, '<a href="')
    assert await editor.completions(name, "Just (words") == []


async def test_renaming_a_heading_mends_every_link_to_it_and_no_older_fault(editor: Editor) -> None:
    name = "docs/guide/brewing.md"
    await editor.open(name)
    assert await editor.rename_heading(name, "## Hot", "Water 😀 at 80 degrees") == {
        name: FILES[name].replace("Hot water", "Water 😀 at 80 degrees").replace("hot-water", "water-at-80-degrees"),
        "docs/index.md": FILES["docs/index.md"].replace("hot-water", "water-at-80-degrees"),
    }


async def test_a_file_that_was_never_saved_gets_its_edits_too(editor: Editor) -> None:
    name = "docs/new.md"
    await editor.open(name, "Setext\r\n===\r\n\r\n[Up](#setext)\r\n")
    assert await editor.rename_heading(name, "Set", "New") == {name: "New\r\n===\r\n\r\n[Up](#new)\r\n"}


@pytest.mark.parametrize(("words", "new", "reason"), [("## Hot", "Time", "same words"), ("[Home", "A", "a heading")])
async def test_a_rename_that_cannot_be_right_is_refused(editor: Editor, words: str, new: str, reason: str) -> None:
    await editor.open("docs/guide/brewing.md")
    with pytest.raises(JsonRpcException, match=reason):
        await editor.rename_heading("docs/guide/brewing.md", words, new)


async def test_moving_a_file_mends_the_links_to_it_its_own_and_the_navigation(editor: Editor) -> None:
    old = "docs/guide/brewing.md"
    await editor.open("docs/index.md", FILES["docs/index.md"] + "[Unsaved](guide/brewing.md)\n")
    assert await editor.rename_file(old, "docs/a/b/making.md") == {
        old: FILES[old].replace("../", "../../"),
        "docs/index.md": editor.text("docs/index.md").replace("guide/brewing", "a/b/making"),
        "docs/guide/storing.md": FILES["docs/guide/storing.md"].replace("brewing", "../a/b/making"),
        "mkdocs.yml": FILES["mkdocs.yml"].replace("guide/brewing", "a/b/making"),
    }


async def test_moving_a_folder_or_an_image_mends_its_links(editor: Editor) -> None:
    assert await editor.rename_file("docs/guide", "docs/how") == {
        name: FILES[name].replace("guide/", "how/") for name in ("docs/index.md", "mkdocs.yml")
    }
    name = "docs/guide/brewing.md"
    assert await editor.rename_file("docs/cup.png", "docs/mug.png") == {name: FILES[name].replace("cup.png", "mug.png")}


def test_a_malformed_or_oversized_message_gets_an_error_and_the_server_goes_on(tmp_path: Path) -> None:
    bodies = [
        b'{"id": 1, "method": "shutdown"}',
        b'{"id": 2, "method": "initialize", "params": {}}',
        b"{not json",
        b"[" * 100_000,
        b'"' + b"x" * (41 << 20) + b'"',
        b'{"id": 3, "method": "textDocument/rename", "params": 7}',
        b'{"id": 4, "method": "shutdown"}',
        b'{"method": "exit"}',
    ]
    framed = b"".join(b"Content-Length: %d\r\n\r\n%s" % (len(body), body) for body in bodies)
    done = subprocess.run([os.environ["SITEMEND"], "lsp"], input=framed, capture_output=True, cwd=tmp_path, check=True)
    answers = done.stdout.decode().split("Content-Length")[1:]
    wanted = ["-32002", "capabilities", "-32700", '"error"', "larger than 40 MB", "-32602", '"id":4,"result":null']
    assert [words in answer for words, answer in zip(wanted, answers, strict=True)] == [True] * len(wanted)


async def test_a_heading_that_only_looks_numbered_is_renamed(editor: Editor) -> None:
    name = "docs/new.md"
    await editor.open(name, "# Python\n\n## Python 3\n\n[A](#python-3)\n")
    assert await editor.rename_heading(name, "## Py", "Later") == {name: "# Python\n\n## Later\n\n[A](#later)\n"}


async def test_the_lines_of_a_restructuredtext_heading_grow_with_it(editor: Editor) -> None:
    name = "notes/a.rst"
    await editor.open(name, "===\nTop\n===\n\nTea\n---\n\nText.\n")
    renamed = await editor.rename_heading(name, "\nTe", "Teapots")
    assert renamed == {name: "===\nTop\n===\n\nTeapots\n-------\n\nText.\n"}
    assert await editor.rename_heading(name, "To", "Above") == {name: "=====\nAbove\n=====\n\nTea\n---\n\nText.\n"}


async def test_moving_the_folder_of_all_pages_changes_no_link(editor: Editor) -> None:
    await editor.open("docs/index.md", '<a href="guide/brewing/#time">Time</a>\n')
    assert await editor.rename_file("docs", "manual") == {}


async def test_a_style_sheet_that_names_a_moved_image_is_pointed_out(editor: Editor) -> None:
    (editor.root / "docs/extra.css").write_text("body { background: url(cup.png) }\n")
    await editor.rename_file("docs/cup.png", "docs/mug.png")
    assert any("docs/extra.css" in shown.message for shown in editor.client.messages)
