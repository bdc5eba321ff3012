//! The tools, their arguments, and who is offered which. The doc comments of the arguments are what an agent reads.

use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::{Deserialize, Serialize};
use sitemend_config::Config;
use sitemend_config::mcp::WritingTool;

/// Whom a server is for.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct ToolScope {
    /// The one bug that it is confined to.
    pub bug: Option<u64>,
    pub access: WriteAccess,
}

/// What the tools that `[mcp] allow` names may change.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq, Serialize)]
pub enum WriteAccess {
    Nothing,
    ScratchCopy,
    Site,
}

impl ToolScope {
    /// Lists the tools that may be called. Any other is unknown to the server.
    pub(crate) fn offered_tools(self, config: &Config) -> Vec<Tool> {
        let offered = catalog().into_iter().filter(|(_, writing)| self.offers(config, *writing));
        offered.map(|(tool, _)| tool).collect()
    }

    pub(crate) fn offers(self, config: &Config, writing: Option<WritingTool>) -> bool {
        let Some(tool) = writing else { return true };
        config.mcp.allow.contains(&tool)
            && match self.access {
                WriteAccess::Nothing => false,
                WriteAccess::ScratchCopy => tool == WritingTool::EditDocument,
                WriteAccess::Site => tool != WritingTool::Sweep || self.bug.is_none(),
            }
    }
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(tag = "name", content = "arguments", rename_all = "snake_case")]
pub enum ToolCall {
    ListBugs(ListBugs),
    GetBug(GetBug),
    ReadDocument(ReadDocument),
    ReadPage(ReadPage),
    FindCandidates(FindCandidates),
    CheckLink(CheckLink),
    LintDraft(LintDraft),
    ListChanges(ListChanges),
    EditDocument(EditDocument),
    FixLink(FixLink),
    AcceptCandidate(AcceptCandidate),
    IgnoreBug(IgnoreBug),
    Sweep(SweepSite),
    Undo(UndoChange),
}

impl ToolCall {
    /// Returns the name by which the config must allow it, if it changes anything.
    pub(crate) fn writing_tool(&self) -> Option<WritingTool> {
        Some(match self {
            Self::EditDocument(_) => WritingTool::EditDocument,
            Self::FixLink(_) => WritingTool::FixLink,
            Self::AcceptCandidate(_) => WritingTool::AcceptCandidate,
            Self::IgnoreBug(_) => WritingTool::IgnoreBug,
            Self::Sweep(_) => WritingTool::Sweep,
            Self::Undo(_) => WritingTool::Undo,
            Self::ListBugs(_)
            | Self::GetBug(_)
            | Self::ReadDocument(_)
            | Self::ReadPage(_)
            | Self::FindCandidates(_)
            | Self::CheckLink(_)
            | Self::LintDraft(_)
            | Self::ListChanges(_) => return None,
        })
    }
}

fn catalog() -> [(Tool, Option<WritingTool>); 14] {
    [
        describe::<ListBugs>("list_bugs", None),
        describe::<GetBug>("get_bug", None),
        describe::<ReadDocument>("read_document", None),
        describe::<ReadPage>("read_page", None),
        describe::<FindCandidates>("find_candidates", None),
        describe::<CheckLink>("check_link", None),
        describe::<LintDraft>("lint_draft", None),
        describe::<ListChanges>("list_changes", None),
        describe::<EditDocument>("edit_document", Some(WritingTool::EditDocument)),
        describe::<FixLink>("fix_link", Some(WritingTool::FixLink)),
        describe::<AcceptCandidate>("accept_candidate", Some(WritingTool::AcceptCandidate)),
        describe::<IgnoreBug>("ignore_bug", Some(WritingTool::IgnoreBug)),
        describe::<SweepSite>("sweep", Some(WritingTool::Sweep)),
        describe::<UndoChange>("undo", Some(WritingTool::Undo)),
    ]
}

fn describe<Arguments: JsonSchema>(name: &'static str, writing: Option<WritingTool>) -> (Tool, Option<WritingTool>) {
    // Many clients cannot follow a `$ref`.
    let settings = SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    let mut schema = settings.into_generator().into_root_schema_for::<Arguments>();
    let schema = schema.ensure_object();
    schema.remove("title");
    schema.entry("properties").or_insert_with(|| JsonObject::new().into());
    let description = schema.remove("description").and_then(|text| Some(text.as_str()?.replace('\n', " ")));
    let tool = Tool::new(name, description.unwrap_or_default(), std::mem::take(schema));
    (tool.annotate(ToolAnnotations::new().read_only(writing.is_none())), writing)
}

/// List what is wrong with the site, by cause. A cause is one thing to fix, such as one dead address. A bug is one rule
/// on one page, so a cause has a bug for each page that shows it.
#[derive(Debug, Deserialize, JsonSchema, Serialize)]
#[serde(deny_unknown_fields)]
pub struct ListBugs {
    /// Only this rule, such as `dead-link`.
    pub(crate) rule: Option<String>,
    /// Only pages that match, such as `/blog/**`.
    pub(crate) page: Option<String>,
    /// Only links to this address or path.
    pub(crate) target: Option<String>,
    /// Only causes with all these words.
    pub(crate) search: Option<String>,
    /// One of todo, blocked, review, waiting, healing, healed, resolved and ignored. Default: all that are open.
    pub(crate) status: Option<String>,
    /// The `next_offset` of the last answer.
    pub(crate) offset: Option<usize>,
    /// Default: 20. At most 100.
    pub(crate) limit: Option<usize>,
}

/// Show one bug with its occurrences, its notes and its diffs.
#[derive(Debug, Deserialize, JsonSchema, Serialize)]
#[serde(deny_unknown_fields)]
pub struct GetBug {
    /// The bug's id. A server for one bug does not need it.
    #[serde(alias = "id")]
    pub(crate) bug: Option<u64>,
}

/// Read the stored source behind a bug or a page, with the `version` that edit_document needs. For a bug, that is the
/// page's own document and any menu, title or field that holds the defect. Only published text is given.
#[derive(Debug, Deserialize, JsonSchema, Serialize)]
#[serde(deny_unknown_fields)]
pub struct ReadDocument {
    /// The bug's id. A server for one bug does not need it.
    pub(crate) bug: Option<u64>,
    /// A page's address or path, in place of `bug`.
    pub(crate) page: Option<String>,
    /// Only the document with this id.
    pub(crate) document: Option<String>,
    /// The `next_offset` of the last answer, for a long text.
    pub(crate) offset: Option<usize>,
}

/// Read one of the site's pages as its readers get it.
#[derive(Debug, Deserialize, JsonSchema, Serialize)]
#[serde(deny_unknown_fields)]
pub struct ReadPage {
    /// The page's address or path.
    pub(crate) url: String,
    /// Read it in Chrome, after its scripts have run.
    #[serde(default)]
    pub(crate) rendered: bool,
    /// Give its HTML in place of its text.
    #[serde(default)]
    pub(crate) html: bool,
    /// Add a picture of its first screen.
    #[serde(default)]
    pub(crate) screenshot: bool,
    /// The `next_offset` of the last answer, for a long text.
    pub(crate) offset: Option<usize>,
}

/// List the addresses that dead links may have been meant for, with the evidence, the link's sentence and each
/// candidate's first words.
#[derive(Debug, Deserialize, JsonSchema, Serialize)]
#[serde(deny_unknown_fields)]
pub struct FindCandidates {
    /// Only the links of this bug.
    pub(crate) bug: Option<u64>,
    /// Only links to this address or path.
    pub(crate) target: Option<String>,
    /// The `next_offset` of the last answer.
    pub(crate) offset: Option<usize>,
}

/// Ask whether a link works now, its fragment included. The verdict is alive, dead, unverified or skipped. Only `dead`
/// means that it is broken.
#[derive(Debug, Deserialize, JsonSchema, Serialize)]
#[serde(deny_unknown_fields)]
pub struct CheckLink {
    /// An address, or a path on the site.
    pub(crate) url: String,
}

/// Check a draft with the site's rules. It sends no request and changes nothing.
#[derive(Debug, Deserialize, JsonSchema, Serialize)]
#[serde(deny_unknown_fields)]
pub struct LintDraft {
    /// The draft, in HTML or Markdown.
    pub(crate) content: String,
    /// The address or path that it will have.
    pub(crate) url: Option<String>,
    /// The source file that it stands for, from the config's folder. Links to other source files need it.
    pub(crate) file: Option<String>,
    /// `html` or `markdown`. Default: by `file`, or else by the content.
    pub(crate) syntax: Option<String>,
}

/// List what has been written to the site, newest first, with each diff.
#[derive(Debug, Deserialize, JsonSchema, Serialize)]
#[serde(deny_unknown_fields)]
pub struct ListChanges {
    /// Only the changes for this bug.
    pub(crate) bug: Option<u64>,
    /// The `next_offset` of the last answer.
    pub(crate) offset: Option<usize>,
    /// Default: 20. At most 100.
    pub(crate) limit: Option<usize>,
}

/// Repair a bug by replacing an exact piece of one of its documents. Call read_document first. The edit is refused unless
/// it removes a defect and breaks nothing else. The site may keep it for a person's approval.
#[derive(Debug, Deserialize, JsonSchema, Serialize)]
#[serde(deny_unknown_fields)]
pub struct EditDocument {
    /// The bug's id. A server for one bug does not need it.
    pub(crate) bug: Option<u64>,
    /// The document's id, if the bug has several.
    pub(crate) document: Option<String>,
    /// The `version` that read_document gave.
    pub(crate) version: String,
    /// The exact text to replace. The document must have it only once.
    pub(crate) old_text: String,
    pub(crate) new_text: String,
    /// Further replacements in the same document, which are written as one change with the first.
    #[serde(default)]
    pub(crate) more: Vec<TextReplacement>,
    /// Check the edit and show its diff, and write nothing.
    #[serde(default)]
    pub(crate) dry_run: bool,
}

#[derive(Debug, Deserialize, JsonSchema, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct TextReplacement {
    pub old_text: String,
    pub new_text: String,
}

/// Give a dead link a new address, on every page that has it. Use it only when you have read the new page, and it is what
/// the link was meant for.
#[derive(Debug, Deserialize, JsonSchema, Serialize)]
#[serde(deny_unknown_fields)]
pub struct FixLink {
    /// The dead address or path.
    pub(crate) target: String,
    /// The new address or path. It must answer 200.
    pub(crate) to: String,
    /// Only on the page of this bug.
    pub(crate) bug: Option<u64>,
    /// Show the diffs, and write nothing.
    #[serde(default)]
    pub(crate) dry_run: bool,
}

/// Give a dead link one of the addresses that find_candidates lists for it.
#[derive(Debug, Deserialize, JsonSchema, Serialize)]
#[serde(deny_unknown_fields)]
pub struct AcceptCandidate {
    /// The dead address or path.
    pub(crate) target: String,
    /// The candidate's `url`.
    pub(crate) url: String,
    /// Only on the page of this bug.
    pub(crate) bug: Option<u64>,
    /// Show the diffs, and write nothing.
    #[serde(default)]
    pub(crate) dry_run: bool,
}

/// Close a bug as it is, because what it names is meant to be so. A new defect on the page opens it again.
#[derive(Debug, Deserialize, JsonSchema, Serialize)]
#[serde(deny_unknown_fields)]
pub struct IgnoreBug {
    /// The bug's id. A server for one bug does not need it.
    pub(crate) bug: Option<u64>,
    /// Why, for the people who read the bug.
    pub(crate) reason: String,
    /// Only the occurrence with this `key`.
    pub(crate) key: Option<String>,
}

/// Read the whole site again and bring the bugs up to date. It writes nothing to the site, and can take minutes.
#[derive(Debug, Deserialize, JsonSchema, Serialize)]
#[serde(deny_unknown_fields)]
pub struct SweepSite {}

/// Take one change back. Later edits of the document are kept, and the repair is not made again until a person asks.
#[derive(Debug, Deserialize, JsonSchema, Serialize)]
#[serde(deny_unknown_fields)]
pub struct UndoChange {
    /// The change's `id`, from list_changes.
    pub(crate) change: u64,
}
