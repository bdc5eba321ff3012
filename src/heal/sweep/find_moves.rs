//! After a crawl: remembers what is at each address, and looks for where the dead and the vanished ones went.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;
use std::sync::Arc;

use anyhow::{Context, Result};
use futures::{StreamExt, stream};
use rustc_hash::FxHashMap;
use sitemend_audit::{AuditResult, LinkVerdict, RecordLog, Site};
use sitemend_base::fingerprint::fingerprint_of_parts;
use sitemend_config::cms::CmsConfig;
use sitemend_evidence::moves::{DeadAddress, MoveConclusion, MoveSearch};
use sitemend_evidence::site_memory::{RememberedAddress, SiteMemory};
use sitemend_ledger::{KnownMove, Ledger};
use sitemend_page::{name_of, text_in_link_excerpt};
use sitemend_rules::findings::{Finding, Occurrence};
use url::Url;

use super::kind::SweepKind;
use super::page_texts::{CANNOT_READ_BACK, SetAsideTexts};
use crate::moves::{AskedAddresses, add_recorded_moves, add_store};
use crate::store_leads::{LeadQuestions, StoreLeads, cause_of};

/// So many addresses are searched for at once. Each host's limits apply to their requests.
const CONCURRENCY: usize = 8;

/// What a sweep has learnt of moves. It is stored only if the site turns out to be healthy.
pub(super) struct FoundMoves {
    /// The number of the sweep and its addresses, if they differ from what is stored.
    memory: Option<(u32, RecordLog<RememberedAddress>)>,
    proven: Vec<KnownMove>,
    /// The moves whose old address has a page or a file again.
    obsolete: Vec<KnownMove>,
}

impl FoundMoves {
    pub(super) fn save(self, ledger: &Ledger) -> Result<()> {
        if let Some((sweep, addresses)) = self.memory {
            ledger.save_identities(sweep, addresses.into_records().context(CANNOT_READ_BACK)?)?;
        }
        ledger.forget_moves(&self.obsolete)?;
        // A person's choice stands, as does their taking a move back. Either may be newer than the search.
        let known = ledger.known_moves()?;
        let known: BTreeMap<&str, &KnownMove> = known.iter().map(|known| (&*known.old, known)).collect();
        let is_news = |proven: &&KnownMove| {
            known
                .get(&*proven.old)
                .is_none_or(|known| known.new != proven.new && (known.is_withdrawn || !known.is_by_person))
        };
        ledger.save_moves(&Vec::from_iter(self.proven.iter().filter(is_news).cloned()))
    }
}

/// One dead link, which stands for all that get the same answer.
#[derive(Clone)]
struct SearchedLink {
    url: Url,
    /// It is `None` for an image or the like.
    text: Option<String>,
    page: String,
}

/// Gives the audit's dead links their hints and candidates.
pub(super) async fn find_moves(
    site: &Site,
    ledger: &Ledger,
    kind: &SweepKind,
    audit: &mut AuditResult,
) -> Result<FoundMoves> {
    let (scope, census) = (site.scope(), &mut audit.census);
    let is_complete = audit.report.summary.complete && census.has_start_page && *kind != SweepKind::ManualPartial;
    let own_dead: BTreeSet<&str> =
        dead_links(&audit.report.findings).filter_map(|(_, found)| found.target.as_deref()).collect();
    let own_dead: Vec<Url> =
        own_dead.iter().filter_map(|url| url.parse().ok()).filter(|url| scope.is_own_host(url)).collect();
    let dead_names: BTreeSet<&str> = own_dead.iter().map(name_of).collect();

    let (living, earlier, mut texts) = (take(&mut census.addresses), ledger.identities()?, SetAsideTexts::default());
    // A name that lives and was not seen as a page or a file is a redirect now.
    let is_gone = |name: &str| match is_complete {
        true => !census.unanswered.contains(&fingerprint_of_parts([scope.origin(), name])),
        false => dead_names.contains(name) || audit.living_pages.contains(name),
    };
    let seen = living.iter().map(|address| address.context(CANNOT_READ_BACK));
    let mut memory = SiteMemory::after_sweep(seen, earlier.sweep, earlier, is_gone, |one| texts.take_from(one))?;
    drop(living);
    let (obsolete, known): (Vec<_>, Vec<_>) = ledger.known_moves()?.into_iter().partition(|known| {
        let shown = memory.get(&known.old).filter(|_| audit.living_pages.contains(&known.old));
        shown.is_some_and(RememberedAddress::has_content)
    });

    let wants_history = !own_dead.is_empty() || memory.just_gone().next().is_some();
    let has_files = matches!(site.config.cms, Some(CmsConfig::Files(_) | CmsConfig::Git(_)));
    let wants_store = has_files && (wants_history || memory.has_new_page_without_place());
    // The texts are compared with a lost section's, or with a page's that this sweep has not seen. The store and the
    // known moves may name such a page too.
    let has_unseen_page = memory.addresses.iter().filter_map(RememberedAddress::page).any(|page| !page.lacks_texts());
    if wants_store
        || wants_history && (has_unseen_page || !known.is_empty())
        || dead_links(&audit.report.findings).any(|(_, found)| found.key.contains('#'))
    {
        texts.put_back(&mut memory)?;
    }
    let mut search = MoveSearch::new(scope.clone(), memory, is_complete);
    if wants_store {
        let added = async { add_store(&mut search, &*sitemend_stores::open(&site.config).await?, wants_history).await };
        let unread = |error| Some(format!("The sources could not be read, so fewer moved pages are found: {error:#}"));
        audit.report.notices.extend(added.await.unwrap_or_else(unread));
    }
    if wants_history {
        add_recorded_moves(&mut search, &site.config, &known);
    }
    let leads = ask_store(site, audit).await;
    let mut proven = suggest_for_dead_links(site, &search, &leads, audit).await;
    proven.extend(confirm_vanished(site, &search, audit, &dead_names).await);
    let SiteMemory { sweep, addresses, is_changed } = search.into_memory();
    let memory = if is_changed { Some((sweep, texts.set_aside_whole(addresses)?)) } else { None };
    Ok(FoundMoves { memory, proven, obsolete })
}

/// Asks the store about the site's own dead addresses. A link whose fragment alone is missing is not among them.
async fn ask_store(site: &Site, audit: &mut AuditResult) -> StoreLeads {
    let (scope, mut questions) = (site.scope(), LeadQuestions::default());
    let links: BTreeSet<(&str, &str)> =
        dead_links(&audit.report.findings).map(|(_, found)| (&*found.key, &*found.excerpt)).collect();
    for (address, excerpt) in links {
        let is_dead_page =
            |url: &Url| scope.is_own_host(url) && !audit.census.anchors.contains_key(&*scope.identity(url));
        if let Some(url) = Url::parse(address).ok().filter(is_dead_page) {
            questions.add_found(&url, excerpt);
        }
    }
    questions.open_and_ask(&site.config).await.unwrap_or_else(|error| {
        let why = cause_of(&error);
        audit.report.notices.push(format!("The CMS could not be asked, so fewer moved pages are found: {why}."));
        StoreLeads::default()
    })
}

fn is_dead_link(finding: &Finding, found: &Occurrence) -> bool {
    finding.rule.checks_link_targets() && !found.is_probably_gone
}

fn dead_links(findings: &[Finding]) -> impl Iterator<Item = (&Finding, &Occurrence)> {
    let all = findings.iter().flat_map(|finding| finding.occurrences.iter().map(move |found| (finding, found)));
    all.filter(|(finding, found)| is_dead_link(finding, found))
}

impl SearchedLink {
    fn as_dead<'l>(&'l self, site: &Site, audit: &'l AuditResult) -> DeadAddress<'l> {
        let living_page = audit.census.anchors.get(&*site.scope().identity(&self.url));
        DeadAddress {
            url: &self.url,
            text: self.text.as_deref().unwrap_or_default(),
            is_anchor: self.text.is_some(),
            linked_from: &self.page,
            living_page: living_page.map(|(url, ids)| (url, ids.as_slice())),
        }
    }
}

/// Returns the moves that it has proven.
async fn suggest_for_dead_links(
    site: &Site,
    search: &MoveSearch,
    leads: &StoreLeads,
    audit: &mut AuditResult,
) -> Vec<KnownMove> {
    // A footer's link is on every page, so each is parsed once, and searched for once in each language.
    let (mut parsed, mut numbers, mut distinct) = (FxHashMap::default(), FxHashMap::default(), Vec::new());
    // For each link, its index in `distinct`.
    let mut keys: Vec<Option<u32>> = Vec::new();
    for (finding, found) in dead_links(&audit.report.findings) {
        let link = match parsed.entry((&found.key, &found.excerpt)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(found.key.parse::<Url>().ok().map(|url| SearchedLink {
                text: text_in_link_excerpt(&found.excerpt, site.config.url()),
                url,
                page: String::new(),
            })),
        };
        keys.push(link.as_mut().map(|link| {
            link.page.clone_from(&finding.page);
            *numbers.entry(search.answer_key(&link.as_dead(site, audit))).or_insert_with(|| {
                distinct.push(link.clone());
                distinct.len() as u32 - 1
            })
        }));
    }
    let distinct: BTreeMap<u32, SearchedLink> = (0..).zip(distinct).collect();
    let asked = AskedAddresses::default();
    let was_seen = |url: &Url| search.has_seen(url) && audit.living_pages.contains(name_of(url));
    let searches = distinct.iter().map(async |(key, link)| {
        (*key, asked.suggest(site, search, &link.as_dead(site, audit), leads.of(&link.url), was_seen).await)
    });
    let conclusions: FxHashMap<u32, MoveConclusion> =
        stream::iter(searches).buffer_unordered(CONCURRENCY).collect().await;

    let mut proven = Vec::new();
    for (key, link) in &distinct {
        let moved = known_move(site, &link.url, &conclusions[key]);
        proven.extend(moved.filter(|moved| was_seen(&moved.new) || asked.has_answered(&moved.new)));
    }
    let (mut keys, mut shared) = (keys.into_iter(), FxHashMap::default());
    for finding in &mut audit.report.findings {
        let answers: Vec<_> = (0..finding.occurrences.len())
            .filter(|index| is_dead_link(finding, &finding.occurrences[*index]))
            .filter_map(|index| {
                let key = keys.next()??;
                Some((index, key, conclusions[&key].clone().not_leading_to(&finding.page)))
            })
            .collect();
        // Pages that had one list of occurrences go on sharing it. The old list is kept, so that its address stays its own.
        let before = finding.occurrences.clone();
        let same = answers.iter().map(|(_, key, found)| (*key, found.suggestions.candidates.len()));
        let sharing_key = (Arc::as_ptr(&before) as usize, Vec::from_iter(same));
        if let Some((_, after)) = shared.get(&sharing_key) {
            finding.occurrences = Arc::clone(after);
            continue;
        }
        for (index, key, conclusion) in answers {
            let (url, found) = (&distinct[&key].url, &mut finding.occurrences_mut()[index]);
            found.hint = conclusion.hint(url);
            // What is offered on another host comes from the archive, or from the healer's requests.
            let is_the_sites = site.scope().is_own_host(url) && conclusion.unasked_reading.is_none();
            if is_the_sites || !conclusion.suggestions.is_empty() {
                found.suggestions = Some(Arc::new(conclusion.suggestions));
            }
        }
        if Arc::strong_count(&before) > 1 {
            shared.insert(sharing_key, (before, finding.occurrences.clone()));
        }
    }
    proven
}

fn known_move(site: &Site, old: &Url, conclusion: &MoveConclusion) -> Option<KnownMove> {
    let proven = conclusion.suggestions.proven().filter(|_| conclusion.is_move)?;
    KnownMove::of_link(site.scope(), old, &proven.url, &proven.evidence)
}

/// Returns the proven moves of the pages that are gone since the last sweep, and that nothing on the site links to.
/// Visitors from outside still come to those. A page that is only no longer linked still answers, so each is asked for.
async fn confirm_vanished(
    site: &Site,
    search: &MoveSearch,
    audit: &AuditResult,
    dead: &BTreeSet<&str>,
) -> Vec<KnownMove> {
    let unlinked = search
        .memory()
        .just_gone()
        .filter(|gone| !audit.living_pages.contains(&gone.name) && !dead.contains(&*gone.name));
    let checks = unlinked.filter_map(|gone| {
        let (conclusion, old) =
            (search.successor_of(gone)?, Url::parse(&format!("{}{}", site.scope().origin(), gone.name)).ok()?);
        Some(async move {
            let is_dead = matches!(site.check_link(&old).await, LinkVerdict::Dead { .. });
            known_move(site, &old, &conclusion).filter(|_| is_dead)
        })
    });
    stream::iter(checks).buffer_unordered(CONCURRENCY).filter_map(std::future::ready).collect().await
}
