//! Gathers the stored texts behind a bug: its page's own document, and the other places that hold its occurrences.

use sitemend_audit::PageReadError;
use sitemend_base::document::DocumentId;
use sitemend_base::url_passwords;
use sitemend_config::heal::Lane;
use sitemend_ledger::{Bug, KnownObstacle, TrackedOccurrence};
use sitemend_page::{Page, UnreadablePage, name_of};
use sitemend_stores::{DocumentRole, FoundPlace, StoredDocument};

use crate::addresses::same_page;
use crate::bug_page::read_public_page;
use crate::error::{Explanation, HealError, HealResult, RepairObstacle};
use crate::lanes::{LaneContext, routing};
use crate::places::{DefectExtent, Sought};
use crate::source_parsing::ThemeFrame;

/// A stored text, parsed within the elements that the theme puts around a document.
pub(crate) struct FramedSource {
    pub document: StoredDocument,
    pub page: Page,
    frame: ThemeFrame,
    /// Why the place is not written at all.
    pub obstacle: Option<RepairObstacle>,
    /// The keys that it is taken to hold, if the store withholds its text.
    pub suspected_keys: Vec<String>,
}

/// A bug's public page, and what is stored behind it.
pub(crate) struct PageSources {
    pub public: Page,
    /// Whether the page was read in Chrome.
    pub is_rendered: bool,
    /// The page's own document comes first, if it was read.
    pub sources: Vec<FramedSource>,
    /// Why the page has no document that sitemend may edit.
    pub no_document: Option<Explanation>,
}

/// One of a bug's keys, and how often the public page has it.
pub(super) struct ShownOccurrence {
    pub key: String,
    pub sought: Sought,
    pub count: usize,
    pub extent: DefectExtent,
}

impl FramedSource {
    /// Parses the same document with another text.
    pub(super) fn with_text(&self, text: &str) -> Result<Page, UnreadablePage> {
        self.frame.parse_as(&self.document, &self.page.url, text)
    }

    /// Reads a shared place anew, as it may have been found earlier in the run. Returns whether it had changed.
    pub(super) async fn refresh(&mut self, context: &mut LaneContext<'_>, bug: &mut Bug) -> HealResult<bool> {
        if self.document.role.place_name().is_none() {
            return Ok(false);
        }
        let stored = context.gate.read(&self.document.id, bug).await?;
        context.places.update(&stored);
        let has_changed = stored.body != self.document.body;
        self.page = self.with_text(stored.text()).map_err(unreadable)?;
        self.document = stored;
        Ok(has_changed)
    }

    /// Puts the place's name and editor into an obstacle to one of its occurrences.
    pub(super) fn locate(&self, obstacle: RepairObstacle) -> RepairObstacle {
        let Some(name) = self.document.role.place_name() else { return obstacle };
        let located = |why: Explanation| why.context(format!("it is in {name}"));
        match obstacle {
            RepairObstacle::Hold(why) => {
                RepairObstacle::Hold(located(why).and(format!("Edit it at {}", self.document.edit_at)))
            }
            RepairObstacle::Wait(why, until) => RepairObstacle::Wait(located(why), until),
        }
    }
}

impl PageSources {
    /// Reads the public page. One that seems gone or foreign may be an outage's doing, so the site's health is checked then.
    pub(crate) async fn of_public_page(context: &LaneContext<'_>, bug: &Bug) -> HealResult<Self> {
        let why = match read_public_page(context.site, bug).await {
            Ok(public) if same_page(public.name(), &bug.page) => {
                return Ok(Self { public, is_rendered: bug.needs_rendering(), sources: Vec::new(), no_document: None });
            }
            Ok(public) => format!("the page now redirects to {}", public.name()).into(),
            Err(PageReadError::Gone(why)) => {
                Explanation::new(format!("the page is gone ({why})"), "The next sweep resolves the bug")
            }
            Err(PageReadError::Failed(why) | PageReadError::ServerError(why)) => {
                format!("the public page cannot be read: {why}").into()
            }
            Err(PageReadError::Unreachable(why)) => {
                return Err(HealError::Unavailable(format!("the public page cannot be read: {why}")));
            }
        };
        context.policy.ensure_healthy().await?;
        Err(HealError::wait(why))
    }

    /// Reads the page's own document, or notes why it has none.
    pub(super) async fn read_document(&mut self, context: &LaneContext<'_>, bug: &mut Bug) -> HealResult<()> {
        let located = context.gate.locate(&self.public).await;
        if matches!(located, Err(HealError::Hold(_) | HealError::Wait(..))) {
            context.policy.ensure_healthy().await?;
        }
        match located {
            Err(HealError::Hold(why)) => self.no_document = Some(why),
            located => self.read(context, bug, &located?).await?,
        }
        Ok(())
    }

    /// Reads a document or a place by its id.
    pub(super) async fn read(&mut self, context: &LaneContext<'_>, bug: &mut Bug, id: &DocumentId) -> HealResult<()> {
        if self.position(id).is_none() {
            let document = context.gate.read(id, bug).await?;
            self.sources.push(self.frame(context, document)?);
        }
        Ok(())
    }

    /// Returns the page's own document, if readers get the page from that.
    pub(super) fn shown_document(&self) -> Option<&FramedSource> {
        self.sources.first().filter(|source| source.document.role == DocumentRole::Body)
    }

    /// Returns those of the documents that the page's own source file takes in.
    pub(super) fn included_among<'d>(&self, ids: impl Iterator<Item = &'d DocumentId>) -> Vec<DocumentId> {
        let Some(own) = self.shown_document().and_then(|source| source.document.origin.as_ref()) else {
            return Vec::new();
        };
        let included = own.included_ids();
        ids.filter(|id| included.contains(id)).cloned().collect()
    }

    /// Adds the places of an occurrence that the page's own document has only `own_count` times.
    pub(super) async fn find_places(
        &mut self,
        context: &mut LaneContext<'_>,
        bug: &Bug,
        shown: &ShownOccurrence,
        own_count: usize,
    ) -> HealResult<()> {
        if own_count >= shown.count {
            return Ok(());
        }
        for place in context.places.find(&self.public, &shown.sought, shown.count - own_count, shown.extent).await? {
            let position = self.position(&place.document.id).unwrap_or(self.sources.len());
            if position == self.sources.len() {
                let obstacle = obstacle_to(context, bug, &place)?;
                self.sources.push(FramedSource { obstacle, ..self.frame(context, place.document)? });
            }
            if self.sources[position].document.text().is_empty() {
                self.sources[position].suspected_keys.push(shown.key.clone());
            }
        }
        Ok(())
    }

    /// Holds the bug if its page has no document, and no other place was found.
    pub(super) fn ensure_any(&self, bug: &mut Bug) -> HealResult<()> {
        let Some(why) = self.no_document.clone().filter(|_| self.sources.is_empty()) else { return Ok(()) };
        bug.lane = Some(Lane::Hold);
        for tracked in &mut bug.occurrences {
            let reason = url_passwords::mask(&why.to_string()).into_owned();
            tracked.obstacle = Some(Box::new(KnownObstacle { reason, needs_person: true, lacks_document: true }));
        }
        bug.note("it is left to a person, as the page is not one document that sitemend may edit");
        Err(HealError::Hold(why))
    }

    fn position(&self, id: &DocumentId) -> Option<usize> {
        self.sources.iter().position(|source| source.document.id == *id)
    }

    fn frame(&self, context: &LaneContext<'_>, document: StoredDocument) -> HealResult<FramedSource> {
        let frame = ThemeFrame::of(&self.public, &context.site.config);
        let page = frame.parse_as(&document, &self.public.url, document.text()).map_err(unreadable)?;
        Ok(FramedSource { document, page, frame, obstacle: None, suspected_keys: Vec::new() })
    }
}

/// Says why a place is not written: by the store's word, or by what holds for the page that it belongs to.
fn obstacle_to(context: &LaneContext<'_>, bug: &Bug, place: &FoundPlace) -> anyhow::Result<Option<RepairObstacle>> {
    if let Some(why) = &place.obstacle {
        return Ok(Some(RepairObstacle::Hold(Explanation::on_two_lines(&why.cause, why.help.to_string()))));
    }
    let Some(page) = &place.page else { return Ok(None) };
    if !routing::allows_post_lane(context.site, &bug.rule, page) {
        return Ok(Some(RepairObstacle::Hold(
            "a [[lane]] entry of the config keeps sitemend off the page that it belongs to".into(),
        )));
    }
    let ignores_same = |other: &Bug| {
        bug.present_occurrences().any(|own| other.occurrence(&own.key).is_some_and(TrackedOccurrence::is_ignored))
    };
    let other =
        context.ledger.bug_for(name_of(page), &bug.rule)?.filter(|other| other.id != bug.id && ignores_same(other));
    Ok(other.map(|other| {
        let why = format!("a person ignored it on {}, the page that it belongs to", other.page);
        RepairObstacle::hold(why, format!("Ignore it here too, or run `sitemend bugs retry {}`", other.id))
    }))
}

fn unreadable(why: UnreadablePage) -> HealError {
    HealError::hold(format!("the stored source cannot be read: {why}"), "Repair the page by hand")
}
