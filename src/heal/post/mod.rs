//! The post lane: one write to the one document behind the page, with every edit that can be proven.

mod links;
mod plan;
mod verdict;

use std::collections::BTreeSet;

use sitemend_audit::Unread;
use sitemend_base::document::{DocumentBody, DocumentId};
use sitemend_config::heal::Lane;
use sitemend_ledger::{Bug, Fate, Tracked, Write, WriteState};
use sitemend_page::content::{Content, Wrapper};
use sitemend_page::{Page, Unreadable};
use sitemend_rules::findings::Occurrence;
use sitemend_stores::Document;

pub use self::links::Remedies;
use self::plan::Plan;
pub use self::verdict::{CACHED, STALE};
use crate::addresses::same_page;
use crate::document_change::DocumentChange;
use crate::gate::{DAY, Repair};
use crate::{Done, Healer, Stop};

/// A stored document, read within the elements that the theme puts around it.
pub struct Source {
    page: Page,
    frame: Vec<Wrapper>,
}

impl Source {
    /// The same document with another text.
    fn with_text(&self, text: String) -> Result<Page, Unreadable> {
        Page::stored(self.page.url.clone(), text, self.page.syntax)?.within(&self.frame)
    }
}

pub async fn heal(healer: &mut Healer<'_>, bug: &mut Bug) -> Result<Done, Stop> {
    let is_rendered = bug.needs_rendering();
    let (public, id) = find(healer, bug).await?;
    match repair(healer, bug, &public, is_rendered, &id).await {
        Err(Stop::Conflict) => {
            bug.note("the document changed before the write arrived: reading it again");
            healer.policy.forget_remedies();
            repair(healer, bug, &public, is_rendered, &id).await
        }
        ended => ended,
    }
}

/// Judges the source and the public page again, after the run's writes are published.
pub async fn confirm(healer: &mut Healer<'_>, bug: &mut Bug, mut remedies: Remedies) -> Result<Done, Stop> {
    let (public, id) = find(healer, bug).await?;
    let (_, source) = read(healer, bug, &public, &id).await?;
    remedies.add_spellings(bug, &source.page);
    let shown = observe(healer, bug, &public, &remedies).await?;
    let plan = Plan::make(healer, bug, &source, &public, &remedies)?;
    verdict::conclude(healer.site, bug, &shown, plan)
}

async fn repair(
    healer: &mut Healer<'_>,
    bug: &mut Bug,
    public: &Page,
    is_rendered: bool,
    id: &DocumentId,
) -> Result<Done, Stop> {
    let (document, source) = read(healer, bug, public, id).await?;
    let remedies = Remedies::decide(healer, bug, &document, &source.page).await?;
    let mut plan = Plan::make(healer, bug, &source, public, &remedies)?;
    credit_other_repairs(healer, bug, &document, &source, &remedies, &plan)?;
    let shown = observe(healer, bug, public, &remedies).await?;
    let Some(change) = plan.change.take() else {
        // The run may yet publish, purge a cache, or roll back the other repair that has mended this bug too.
        let is_unchecked =
            |write: &Write| write.document == *id && write.unchecked && Some(write.run) == healer.gate.run();
        let awaited = bug.present().any(|tracked| matches!(tracked.fate, Fate::Written(_)))
            || !healer.ledger.writes(is_unchecked)?.is_empty();
        return match awaited && healer.gate.run().is_some() {
            true => Ok(Done::Written(remedies)),
            false => verdict::conclude(healer.site, bug, &shown, plan),
        };
    };
    let mut keys: BTreeSet<String> = plan.repaired.iter().map(|occurrence| occurrence.key.clone()).collect();
    // A CMS may show a text otherwise than it stores it, with other quotes or dashes. Then the keys differ.
    if keys.iter().any(|key| !bug.tracked(key).is_some_and(Tracked::is_present)) {
        let unmatched = bug.present().filter(|one| {
            one.target.is_none() && healer.policy.obstacle(bug, one).is_none() && !plan.keys.contains(&one.key)
        });
        keys.extend(unmatched.map(|tracked| tracked.key.clone()).collect::<Vec<_>>());
    }
    for occurrence in &plan.repaired {
        if bug.tracked(&occurrence.key).is_none() {
            bug.occurrences.push(Tracked::new(occurrence));
        }
    }
    let repair = Repair {
        change: DocumentChange::Text(change),
        keys: keys.into_iter().collect(),
        public: Some(public),
        is_rendered,
        removed_when_built: &[],
    };
    healer.gate.document(id.clone()).repair(&mut healer.policy, bug, &document, repair).await?;
    Ok(Done::Written(remedies))
}

/// A page that seems gone or foreign may be an outage's doing, which must hold no bug for good.
async fn find(healer: &Healer<'_>, bug: &mut Bug) -> Result<(Page, DocumentId), Stop> {
    let found = find_document(healer, bug).await;
    if matches!(found, Err(Stop::Hold(_) | Stop::Wait { .. })) {
        healer.policy.ensure_healthy().await?;
    }
    if matches!(found, Err(Stop::Hold(_))) {
        bug.lane = Some(Lane::Hold);
        bug.note("lane: hold, as the page is not one document that sitemend may edit");
    }
    found
}

async fn find_document(healer: &Healer<'_>, bug: &Bug) -> Result<(Page, DocumentId), Stop> {
    let site = healer.site;
    let public =
        site.read_page(&bug.url(site.config.url()), bug.needs_rendering()).await.map_err(|unread| match unread {
            Unread::Gone(why) => {
                Stop::Wait { reason: format!("the page is gone ({why}). The next sweep resolves the bug"), until: None }
            }
            Unread::Failed(why) | Unread::ServerError(why) => {
                Stop::Wait { reason: format!("the public page cannot be read: {why}"), until: None }
            }
            Unread::Unreachable(why) => Stop::Unavailable(format!("the public page cannot be read: {why}")),
        })?;
    if !same_page(public.name(), &bug.page) {
        return Err(Stop::Wait { reason: format!("the page now redirects to {}", public.name()), until: None });
    }
    let id = healer.gate.locate(&public).await?;
    Ok((public, id))
}

async fn read(
    healer: &mut Healer<'_>,
    bug: &mut Bug,
    public: &Page,
    id: &DocumentId,
) -> Result<(Document, Source), Stop> {
    let document = healer.gate.document(id.clone()).read(bug).await?;
    let frame = Content::of(public, healer.site.config.rules.content.as_ref()).frame();
    let page = Page::stored(public.url.clone(), document.text().into(), document.syntax)
        .and_then(|page| page.within(&frame))
        .map_err(|why| Stop::Hold(format!("the stored source cannot be read: {why}. Repair the page by hand")))?;
    Ok((document, Source { page, frame }))
}

/// Brings the bug's occurrences up to date with the public page, and returns what that shows.
async fn observe(
    healer: &Healer<'_>,
    bug: &mut Bug,
    public: &Page,
    remedies: &Remedies,
) -> Result<Vec<Occurrence>, Stop> {
    let mut outcome = healer.site.rules.judge_by(&bug.rule, public, &remedies.facts(healer.site));
    healer.site.redact(&mut outcome.occurrences);
    // One page alone cannot show that a value which must be unique now is.
    let shown: BTreeSet<&str> =
        outcome.occurrences.iter().chain(&outcome.claims).map(|occurrence| &*occurrence.key).collect();
    if !outcome.applied || bug.present().any(|tracked| !shown.contains(&*tracked.key)) {
        healer.policy.ensure_healthy().await?;
    }
    if !outcome.applied {
        return Err(Stop::Hold("the rule no longer applies to the public page, so a repair could not be verified. Check `[rules] content`, and the rule's `pages`".into()));
    }
    bug.observe(&outcome.occurrences, bug.needs_rendering());
    bug.occurrences.iter_mut().filter(|tracked| !shown.contains(&*tracked.key)).for_each(Tracked::mark_gone);
    Ok(outcome.occurrences)
}

/// One link can be two bugs: dead, and absolute. The write that removed it has repaired both.
fn credit_other_repairs(
    healer: &Healer<'_>,
    bug: &mut Bug,
    document: &Document,
    source: &Source,
    remedies: &Remedies,
    plan: &Plan,
) -> Result<(), Stop> {
    let is_missing = |tracked: &Tracked| tracked.fate == Fate::Open && !plan.keys.contains(&tracked.key);
    if !bug.occurrences.iter().any(is_missing) {
        return Ok(());
    }
    let since = healer.gate.now() - DAY;
    let recent = healer.ledger.writes(|write| {
        write.document == document.id && write.bug != bug.id && write.state == WriteState::Made && write.at > since
    })?;
    for write in recent {
        let DocumentBody::Text(before) = healer.ledger.undo_record(write.id)?.before else { continue };
        let Ok(before) = source.with_text(before) else { continue };
        let had = healer.site.rules.judge_by(&bug.rule, &before, &remedies.facts(healer.site)).occurrences;
        for tracked in bug.occurrences.iter_mut().filter(|tracked| is_missing(tracked) && tracked.repairs == 0) {
            if had.iter().any(|occurrence| occurrence.key == tracked.key) {
                (tracked.fate, tracked.repairs) = (Fate::Written(write.at), 1);
            }
        }
    }
    Ok(())
}
