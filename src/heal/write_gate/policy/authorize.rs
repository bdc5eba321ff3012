//! Checks a proposed change against the whole policy, just before it is written.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use sitemend_audit::Site;
use sitemend_base::address::without_fragment;
use sitemend_base::site::SiteScope;
use sitemend_base::wording::shorten;
use sitemend_ledger::edit_summary::{EditKind, EditSummary, ExpectedPage};
use sitemend_ledger::{Bug, KnownMove, ManualOverride, TrackedOccurrence};
use sitemend_page::Page;
use sitemend_stores::StoredDocument;
use url::Url;

use super::WritePolicy;
use super::dead_link_remedy::DeadLink;
use super::link_decision::LinkDecision;
use crate::addresses::{ensure_answers_200, normalized_destination, same_but_for_scheme};
use crate::bug_page::current_facts;
use crate::document_change::DocumentChange;
use crate::error::{HealError, HealResult, RepairObstacle};
use crate::source_parsing::{ThemeFrame, is_template, page_addresses, syntax_of};
use crate::write_gate::link_edits::{LinkEdit, summarize_edits};
use crate::write_gate::public_page_damage::expected_page;
use crate::write_gate::{ProposedRepair, require_store};

/// The policy's leave to write a change, with what the undo record keeps about it.
#[derive(Default)]
pub(crate) struct WritePermit {
    pub summary: Vec<EditSummary>,
    pub expected: Option<ExpectedPage>,
    pub moves: Vec<KnownMove>,
}

/// One file of a change, or its one document.
struct ParsedChange {
    name: String,
    before: Option<Page>,
    after: Page,
    is_page: bool,
}

impl WritePolicy<'_> {
    /// Fails if the change may not be written.
    pub(crate) async fn authorize(&mut self, bug: &Bug, repair: &ProposedRepair<'_>) -> HealResult<WritePermit> {
        let repaired = || repair.keys.iter().filter_map(|key| bug.occurrence(key));
        if let Some(obstacle) = repaired().find_map(|tracked| self.obstacle(bug, tracked)) {
            return Err(obstacle.into());
        }
        let (parsed, mut summary) = self.parse_changes(bug, repair).await?;
        for before in parsed.iter().filter_map(|change| change.before.as_ref()) {
            let mut obstacles = self.obstacles_in_place(bug, repair.read, before)?;
            if let Some(obstacle) = repair.keys.iter().find_map(|key| obstacles.remove(key)) {
                return Err(obstacle.into());
            }
        }
        let facts = current_facts(self.site);
        let (mut all_links, mut removed) = (Vec::new(), repair.removed_when_built.to_vec());
        for ParsedChange { name, before, after, is_page } in &parsed {
            let checked = self.guards(bug, &facts, repair.public)?.check(before.as_ref(), after, *is_page);
            let links = checked.map_err(|violation| HealError::hold(violation, "Repair it by hand"))?;
            match before.as_ref().filter(|_| *is_page) {
                Some(before) => summary.extend(summarize_edits(before, after, &links)),
                None => summary.push(file_edited(name)),
            }
            all_links.extend(links);
        }
        let mut new_addresses = BTreeSet::new();
        for edit in &all_links {
            match *edit {
                LinkEdit::Removed(old) if old.is_literal() => removed.push(old.address()),
                // A template fills the address in, so it may be that of any link that is being repaired.
                LinkEdit::Removed(_) => removed.extend(repaired().filter_map(TrackedOccurrence::url)),
                LinkEdit::Changed { old, new } => {
                    let tracked = bug.link_occurrence(&old.address());
                    if let Some(obstacle) = tracked.and_then(|tracked| self.obstacle(bug, tracked)) {
                        return Err(obstacle.into());
                    }
                    if self.checks_redirects(bug) && old.is_literal() && new.is_literal() {
                        self.ensure_follows_redirect(bug, [&old.address(), &new.address()], repair.read).await?;
                    }
                    if new.is_literal() && !self.leads_where_it_did(bug, &old.address(), &new.address()) {
                        new_addresses.insert(new.address());
                    }
                }
                LinkEdit::Added(new) if new.is_literal() => _ = new_addresses.insert(new.address()),
                LinkEdit::Added(_) => {}
            }
        }
        for address in &removed {
            self.ensure_removable(bug, address, repair.read).await?;
        }
        // Files that change together may make a page or an id. The look at the public page judges those links.
        if matches!(repair.change, DocumentChange::Files { .. }) {
            let scope = SiteScope::around(self.site.config.url());
            new_addresses.retain(|address| !scope.contains_any_spelling(address));
        }
        let changes_links = !removed.is_empty() || !new_addresses.is_empty();
        // A known address was asked for a moment ago.
        for remedy in self.remedies.values() {
            if let LinkDecision::Repoint(known) = remedy {
                new_addresses.remove(&known.url);
            }
        }
        ensure_alive(self.site, &new_addresses).await?;
        if changes_links {
            self.ensure_healthy().await?;
        }
        summary.extend_from_slice(&repair.added_redirects);
        if summary.is_empty() {
            summary.push(file_edited(&repair.read.id.to_string()));
        }

        let inventory = self.inventory()?;
        let expected = repair.public.map(|public| {
            let source = parsed.iter().map(|change| &change.after).find(|after| after.url == public.url);
            expected_page(public, repair.is_rendered, source, &all_links, inventory)
        });
        let moves = summary.iter_mut().filter_map(|edit| self.add_evidence(bug, edit)).collect();
        Ok(WritePermit { summary, expected, moves })
    }

    /// Whether a link is only spelt otherwise, and so may be as dead as it was. Another host need not answer in both
    /// schemes, and the site's own is known to answer in its own.
    fn leads_where_it_did(&self, bug: &Bug, old: &Url, new: &Url) -> bool {
        let is_respelt = bug.rule.checks_link_spelling() && self.site.scope().is_own_origin(new);
        old == new || is_respelt && same_but_for_scheme(old, new)
    }

    /// Gives the edit of a link the evidence on which the policy decided it, and returns the move that it follows.
    fn add_evidence(&self, bug: &Bug, edit: &mut EditSummary) -> Option<KnownMove> {
        let [old, new] = [&edit.old, &edit.new].map(|address| address.as_ref()?.parse::<Url>().ok());
        let (old, tracked) = old.and_then(|old| Some((old.clone(), bug.link_occurrence(&old)?)))?;
        let decided = match (self.remedies.get(&tracked.key)?, edit.kind) {
            (LinkDecision::Unlink { evidence }, EditKind::LinkRemoved) => {
                edit.evidence = Some(evidence.clone());
                return None;
            }
            (LinkDecision::Repoint(decided), EditKind::LinkRepointed) => decided,
            _ => return None,
        };
        // A fixer may have written another address than the one that the evidence is for.
        let page_of = |url: &Url| normalized_destination(&without_fragment(url));
        new.filter(|new| page_of(new) == page_of(&decided.url))?;
        edit.evidence = Some(decided.evidence.clone());
        // A known move repairs other pages and redirects visitors, which is more than an agent was asked about.
        if matches!(tracked.order, Some(ManualOverride::AgentRetarget(_))) {
            return None;
        }
        let moved = KnownMove::of_link(
            self.site.scope(),
            self.intended.get(&tracked.key).unwrap_or(&old),
            &decided.url,
            &decided.evidence,
        )?;
        let is_by_person = matches!(tracked.order, Some(ManualOverride::Retarget(_)));
        decided.is_move.then_some(KnownMove { is_by_person, ..moved })
    }

    async fn ensure_removable(&mut self, bug: &Bug, address: &Url, read: &StoredDocument) -> HealResult<()> {
        let name = shorten(address.as_str(), 200);
        let not_dead = || HealError::Hold(format!("the link to {name} is not dead, and may not be removed").into());
        let may_go = bug.rule.checks_link_targets() || self.site.config.is_on_former_host(address);
        let tracked = bug.link_occurrence(address).filter(|_| may_go).ok_or_else(not_dead)?;
        let kept = format!("the link to {name} may not be removed");
        let link = DeadLink { tracked, target: address, is_anchor: true, document: read };
        Err(match self.remedy(bug, &link).await? {
            LinkDecision::Unlink { .. } => return Ok(()),
            LinkDecision::Repoint(new) => HealError::Hold(format!("{kept}: it should lead to {}", new.url).into()),
            LinkDecision::Alive => not_dead(),
            LinkDecision::Keep(RepairObstacle::Hold(why), _) => HealError::Hold(why.context(kept)),
            LinkDecision::Keep(RepairObstacle::Wait(why, until), _) => HealError::Wait(why.context(kept), until),
        })
    }

    /// Parses those of the change's documents that can hold links, and summarizes its other files.
    async fn parse_changes(
        &self,
        bug: &Bug,
        repair: &ProposedRepair<'_>,
    ) -> HealResult<(Vec<ParsedChange>, Vec<EditSummary>)> {
        let (config, read) = (&self.site.config, repair.read);
        let url = repair.public.map_or_else(|| bug.url(config.url()), |public| public.url.clone());
        let frame = repair.public.map(|public| ThemeFrame::of(public, config)).unwrap_or_default();
        let unreadable =
            |why| HealError::hold(format!("the repaired text cannot be read: {why}"), "Repair the page by hand");
        let (before, after) = match &repair.change {
            DocumentChange::Files { before, after } => (before, after),
            DocumentChange::Text(change) => {
                let parse = |text| frame.parse_as(read, &url, text).map_err(unreadable);
                let (before, after) = (Some(parse(&change.before)?), parse(&change.after)?);
                return Ok((vec![ParsedChange { name: read.id.to_string(), before, after, is_page: true }], vec![]));
            }
        };
        let mut addresses = BTreeMap::new();
        if let Some(tree) = require_store(&self.store)?.project_tree().await? {
            let root = tree.root.canonicalize().unwrap_or_else(|_| tree.root.clone());
            addresses = page_addresses(&tree.top, &root, config.url()).await;
        }
        let (mut parsed, mut others) = (Vec::new(), Vec::new());
        for (name, text) in after {
            let Some(syntax) = syntax_of(Path::new(name)) else {
                others.push(file_edited(name));
                continue;
            };
            let address = addresses.get(name);
            let parse = |text| frame.parse(address.unwrap_or(&url), text, syntax).map_err(unreadable);
            parsed.push(ParsedChange {
                before: before.get(name).and_then(Option::as_deref).map(parse).transpose()?,
                after: parse(text.as_deref().unwrap_or_default())?,
                is_page: address.is_some() && !is_template(Path::new(name)),
                name: name.clone(),
            });
        }
        Ok((parsed, others))
    }
}

/// Fails unless each address answers 200. A destination is never invented.
pub(crate) async fn ensure_alive(site: &Site, addresses: &BTreeSet<Url>) -> Result<(), RepairObstacle> {
    for address in addresses {
        ensure_answers_200(site, address).await.map_err(|obstacle| match obstacle {
            RepairObstacle::Hold(why) => RepairObstacle::Hold(format!("a new link must answer 200, and {why}").into()),
            wait => wait,
        })?;
    }
    Ok(())
}

fn file_edited(name: &str) -> EditSummary {
    EditSummary::new(EditKind::FileEdited, Some(name.into()), None)
}
