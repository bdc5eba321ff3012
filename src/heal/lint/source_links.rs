//! Judges a link by the project's files, as its generator resolves it, and finds where a dead one should lead.

use std::hash::BuildHasher;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use rustc_hash::{FxBuildHasher, FxHashMap};
use sitemend_base::locked;
use sitemend_page::{Link, Notation, Page, Syntax};
use sitemend_stores::files::SourceFormat;
use sitemend_stores::files::generators::{
    FragmentVerdict, MissingTarget, NewTarget, PageIds, Project, Projects, Resolution, WrittenLink, paths,
};

use super::draft::Draft;
use super::former_state::{PresentTarget, TracedTarget};
use super::git_memory::GitMemory;
use super::resemblance::{FileSearch, HeadingSearch, LikelyId, SectionSearch};

/// Each value is made once, and threads that want another need not wait for it.
type LazyMap<T> = Mutex<FxHashMap<PathBuf, Arc<OnceLock<Arc<T>>>>>;

pub(super) struct SourceLinks<'a> {
    pub projects: &'a Arc<Projects>,
    git: &'a GitMemory,
    /// Whether to ask git even about links that are not dead, which a move may have turned to another page.
    follows_changes: bool,
    pages: FxHashMap<&'a Path, &'a Page>,
    /// The generators' projects that have drafts. Their pages may include files from anywhere.
    pub sites: Vec<Arc<Project>>,
    file_searches: LazyMap<FileSearch>,
    heading_searches: LazyMap<HeadingSearch>,
    section_searches: LazyMap<SectionSearch>,
    working_folder: PathBuf,
}

/// A file with links, and the pages that show them.
pub(super) struct LinkHolder<'h> {
    pub file: &'h Path,
    pub page: &'h Page,
    pub project: Arc<Project>,
    /// The sources of the pages that include the file, if it is no page itself.
    including: Vec<PathBuf>,
    /// Whether it has moved, and its links are all as they were. No link of it has been mended then.
    has_moved_untouched: bool,
    is_bystander: bool,
}

pub(super) enum SourceVerdict {
    /// The number tells the target from others.
    Alive(u64),
    Dead(Box<BrokenLink>),
    Unverified(String),
    /// It leads to another site.
    Outside,
}

pub(super) struct BrokenLink {
    /// The file or address that it asks for, with any missing fragment.
    pub name: String,
    pub reason: String,
    /// The address that it asks for, if the whole target is missing.
    pub address: Option<String>,
    /// Whether it asks for the source of a page, which no theme or server supplies.
    pub names_source: bool,
    /// The file that it leads to, and the id which that lacks.
    pub missing_id: Option<(PathBuf, String)>,
    /// What to write instead, where that is proven.
    pub correction: Option<String>,
    /// What might be written instead.
    pub guess: Option<String>,
    pub hint: Option<String>,
    /// Whether it worked before the changes.
    pub is_newly_broken: bool,
}

impl<'a> SourceLinks<'a> {
    pub(super) fn new(
        projects: &'a Arc<Projects>,
        git: &'a GitMemory,
        drafts: &'a [Draft],
        follows_changes: bool,
    ) -> Self {
        let pages: FxHashMap<_, _> =
            drafts.iter().filter_map(|draft| Some((draft.named_path.as_deref()?, &draft.page))).collect();
        let mut folders: Vec<&Path> = pages.keys().map(|file| paths::folder_of(file)).collect();
        folders.sort_unstable_by_key(|folder| folder.as_os_str());
        folders.dedup_by_key(|folder| folder.as_os_str());
        let mut sites: Vec<_> = folders.iter().filter_map(|folder| projects.around(folder)).collect();
        sites.sort_by(|one, other| one.layout().root.cmp(&other.layout().root));
        sites.dedup_by(|one, other| Arc::ptr_eq(one, other));
        let (file_searches, heading_searches, section_searches) = Default::default();
        let working_folder = paths::absolute(Path::new("."));
        Self {
            projects,
            git,
            follows_changes,
            pages,
            sites,
            file_searches,
            heading_searches,
            section_searches,
            working_folder,
        }
    }

    pub(super) fn holder<'h>(&self, draft: &'h Draft, page: &'h Page) -> Option<LinkHolder<'h>> {
        let file = draft.named_path.as_deref()?;
        let (project, mut including) = (self.projects.of(file), Vec::new());
        if project.address_of(file).is_none() {
            including.extend(self.sites.iter().flat_map(|site| site.pages_including(file)).cloned());
        }
        let has_moved_untouched = self.follows_changes && {
            let state = self.git.before_changes();
            let moved = state.versions_of(file).find(|before| before.path != file);
            moved.and_then(|before| draft.with_text(before.text.clone()).ok()).is_some_and(|before| {
                before
                    .all_links()
                    .map(|link| before.written_address(link))
                    .eq(page.all_links().map(|link| page.written_address(link)))
            })
        };
        Some(LinkHolder { file, page, project, including, has_moved_untouched, is_bystander: draft.is_bystander })
    }

    pub(super) fn judge(&self, holder: &LinkHolder, link: &Link) -> SourceVerdict {
        let written = WrittenLink::of(holder.page, link);
        if let Some((site, front_page)) = self.published_site(holder, &written) {
            return self.judge_from(holder, site, &front_page, link, &written);
        }
        // An include names its file from the file that holds it, whichever page that ends up in.
        if holder.including.is_empty()
            || holder.project.starts_at_included_file(&written)
            || !matches!(link.notation, Notation::Address) && !link.kind.is_document()
        {
            return self.judge_from(holder, &holder.project, holder.file, link, &written);
        }
        let judge = |page: &PathBuf| self.judge_from(holder, &self.projects.of(page), page, link, &written);
        let mut verdicts: Vec<SourceVerdict> = holder.including.iter().map(judge).collect();
        let worst = verdicts.iter().position(|verdict| matches!(verdict, SourceVerdict::Dead(_)));
        let mut broken = match verdicts.swap_remove(worst.unwrap_or(0)) {
            SourceVerdict::Dead(broken) => broken,
            verdict => return verdict,
        };
        if matches!(holder.project.resolve(holder.file, &written), Resolution::File { .. }) && !broken.is_newly_broken {
            return SourceVerdict::Unverified(
                "it works in its own file, but not from a page that includes that".into(),
            );
        }
        let agrees = |other: &SourceVerdict| matches!(other, SourceVerdict::Dead(other) if other.correction == broken.correction);
        if !verdicts.iter().all(agrees) {
            (broken.correction, broken.guess) = (None, None);
            broken.hint = Some("several pages include this file, and the link must suit them all".into());
        }
        SourceVerdict::Dead(broken)
    }

    /// Returns the site that a file outside it, such as a README, links to by its host, and that site's front page.
    fn published_site(&self, holder: &LinkHolder, link: &WrittenLink) -> Option<(&Arc<Project>, PathBuf)> {
        let is_from_outside = holder.project.is_plain() && link.notation == Notation::Address && link.is_absolute();
        let site = self.sites.iter().find(|site| is_from_outside && site.own_address(link).is_some())?;
        Some((site, site.source_of("/")?))
    }

    /// Resolves a link. The site's host may serve more than this build, so a whole address on it is dead only where
    /// the build is known to be in charge: in one of its folders, or where a page has moved away.
    fn resolve(&self, project: &Project, origin: &Path, link: &WrittenLink) -> Resolution {
        let resolution = project.resolve(origin, link);
        let is_of_build = |missing: &MissingTarget| {
            missing.address.as_deref().is_some_and(|address| project.has_pages_below(address))
                || self.git.before_changes().trace(origin, link).is_some()
                || self.git.trace_in_history(origin, link).is_some()
        };
        match resolution {
            Resolution::Outside => {
                project.missing_own_page(link).filter(is_of_build).map_or(resolution, Resolution::Dead)
            }
            _ => resolution,
        }
    }

    /// Returns the role that an undefined reference of reStructuredText was probably meant to be.
    pub(super) fn role_for(&self, holder: &LinkHolder, link: &Link) -> Option<String> {
        let name = holder.page.written_address(link);
        let finds = |text: &str, notation| {
            holder.project.resolve(holder.file, &WrittenLink::notated(text, notation)).file().is_some()
        };
        let from_top = format!("/{name}");
        if holder.page.syntax != Syntax::Rst || !holder.project.has_addresses() {
            None
        } else if finds(name, Notation::Label) {
            Some(format!(":ref:`{name}`"))
        } else {
            let document = [&from_top, name].into_iter().find(|text| finds(text, Notation::Document))?;
            Some(format!(":doc:`{document}`"))
        }
    }

    fn judge_from(
        &self,
        holder: &LinkHolder,
        project: &Arc<Project>,
        origin: &Path,
        link: &Link,
        written: &WrittenLink,
    ) -> SourceVerdict {
        let resolution = self.resolve(project, origin, written);
        let text = || holder.page.element(link.element).text();
        let is_dead = matches!(resolution, Resolution::Dead(_));
        let may_be_astray = match resolution {
            Resolution::Unverified(_) | Resolution::Outside => self.follows_changes,
            _ => holder.has_moved_untouched,
        };
        let before =
            (is_dead || may_be_astray).then(|| self.git.trace_in_changes(holder.file, origin, written)).flatten();
        let broken = |name, reason: &str| BrokenLink::new(name, reason, before.is_some());
        let is_elsewhere = |traced: &&TracedTarget| match &traced.now {
            PresentTarget::File(file) => {
                resolution.file() != Some(file) && traced.is_proven && !traced.evidence.is_empty()
            }
            _ => false,
        };
        if !is_dead && let Some(traced) = before.as_ref().filter(is_elsewhere) {
            let broken = broken(written.text.into(), "it no longer leads where it did before the move");
            return SourceVerdict::Dead(self.lead_to(broken, traced, project, origin, written, &text()));
        }
        match resolution {
            Resolution::File { file, fragment } | Resolution::Redirect { file: Some(file), fragment } => {
                let number = FxBuildHasher.hash_one((file.as_os_str(), &fragment));
                let Some(id) = fragment else { return SourceVerdict::Alive(number) };
                match self.check_fragment(project, &file, &id) {
                    FragmentVerdict::Present => SourceVerdict::Alive(number),
                    FragmentVerdict::Unverified(reason) => SourceVerdict::Unverified(reason),
                    FragmentVerdict::Missing => {
                        let mut broken =
                            broken(format!("{}#{id}", self.name_of(&file)), &format!("the page has no #{id}"));
                        broken.is_newly_broken = self.git.before_changes().had_id(&file, &id);
                        if let Some(LikelyId { id, evidence, is_proven }) = self.likely_id(&file, &id, &text()) {
                            // Only the fragment changes, so the rest stays as its author wrote it.
                            let id = if written.has_escapes() { paths::escaped(&id) } else { id };
                            let path = written.text.split_once('#').map(|(path, _)| path);
                            broken.offer(path.map(|path| format!("{path}#{id}")), &evidence, is_proven);
                        }
                        let moved = || self.moved_section(project, project.address_of(&file)?, &id);
                        if let Some(moved) = (broken.hint.is_none() && !holder.is_bystander).then(moved).flatten() {
                            broken = self.lead_to(broken, &moved, project, origin, written, &text());
                        }
                        broken.missing_id = Some((file, id));
                        SourceVerdict::Dead(broken)
                    }
                }
            }
            Resolution::Redirect { .. } | Resolution::Generated { .. } => {
                SourceVerdict::Alive(FxBuildHasher.hash_one(written.text))
            }
            Resolution::Unverified(reason) => SourceVerdict::Unverified(reason),
            Resolution::Outside => SourceVerdict::Outside,
            Resolution::Dead(missing) => {
                let mut broken = self.describe(&missing, written, before.is_some());
                if missing.correction.is_some() {
                    broken.correction = missing.correction;
                    return SourceVerdict::Dead(broken);
                }
                // Nothing is reported of a bystander's older defects, so no evidence is sought for them.
                let search = || {
                    let alike =
                        || self.file_search(project, origin).find(&missing, origin, &text(), link.kind.is_document());
                    let alike = || Some(TracedTarget { fragment: written.fragment(), ..alike()? });
                    let page = self.git.trace_in_history(origin, written).or_else(alike);
                    let has_id = |id: &str| match page.as_ref().map(|page| &page.now) {
                        Some(PresentTarget::File(file)) => {
                            self.check_fragment(project, file, id) != FragmentVerdict::Missing
                        }
                        _ => false,
                    };
                    // A page that was split has left its sections on several.
                    let lost = written.fragment().filter(|id| !has_id(id)).zip(missing.address.as_deref());
                    lost.and_then(|(id, address)| self.moved_section(project, address, &id)).or(page)
                };
                SourceVerdict::Dead(match before.clone().or_else(|| (!holder.is_bystander).then(search).flatten()) {
                    Some(traced) => self.lead_to(broken, &traced, project, origin, written, &text()),
                    None => broken,
                })
            }
        }
    }

    fn describe(&self, missing: &MissingTarget, written: &WrittenLink, is_newly_broken: bool) -> Box<BrokenLink> {
        let (name, reason) = match (&missing.file, &missing.address) {
            _ if missing.correction.is_some() => (written.text.into(), "the site does not serve it as it is written"),
            (Some(file), _) if self.projects.files().exists(file) => {
                (self.name_of(file), "the site does not publish this file")
            }
            (Some(file), _) => (self.name_of(file), "there is no such file"),
            (None, Some(address)) => (address.clone(), "no page or file of the site has this address"),
            (None, None) => (written.text.into(), "nothing in the project has this name"),
        };
        let mut broken = BrokenLink::new(name, reason, is_newly_broken);
        broken.address.clone_from(&missing.address);
        let format = missing.file.as_deref().and_then(SourceFormat::of);
        broken.names_source = format.is_some_and(|format| !matches!(format, SourceFormat::Html | SourceFormat::Other));
        broken
    }

    /// Offers the link's new target, in the style in which the old one is written.
    fn lead_to(
        &self,
        mut broken: Box<BrokenLink>,
        traced: &TracedTarget,
        project: &Project,
        origin: &Path,
        written: &WrittenLink,
        text: &str,
    ) -> Box<BrokenLink> {
        let mut fragment = traced.fragment.clone();
        let target = match &traced.now {
            PresentTarget::Deleted => {
                broken.hint = Some("its file was deleted".into());
                return broken;
            }
            PresentTarget::Address(address) => NewTarget::Address(address),
            PresentTarget::File(file) => {
                let is_missing = |id: &&str| self.check_fragment(project, file, id) == FragmentVerdict::Missing;
                let renamed = fragment.as_deref().filter(is_missing).and_then(|id| self.likely_id(file, id, text));
                fragment = renamed.filter(|likely| likely.is_proven).map(|likely| likely.id).or(fragment);
                NewTarget::File(file)
            }
        };
        let evidence = if traced.evidence.is_empty() { "its address has changed" } else { &traced.evidence };
        let spelt = project.spell(origin, written, target, fragment.as_deref()).filter(|new| new != written.text);
        if let (None, NewTarget::File(file)) = (&spelt, target)
            && !traced.evidence.is_empty()
        {
            broken.hint =
                Some(format!("it may be {}, which a link of this kind cannot reach: {evidence}", self.name_of(file)));
        }
        broken.offer(spelt, evidence, traced.is_proven);
        broken
    }

    fn check_fragment(&self, project: &Project, file: &Path, id: &str) -> FragmentVerdict {
        self.ids_of(project, file);
        project.check_fragment(file, id)
    }

    /// Returns the file's ids, and spares the project parsing a draft again.
    fn ids_of(&self, project: &Project, file: &Path) -> Arc<PageIds> {
        match self.pages.get(file).filter(|page| project.is_plain() || page.dialect == project.dialect()) {
            Some(page) => project.ids_in(file, page),
            None => project.ids(file),
        }
    }

    fn likely_id(&self, file: &Path, missing: &str, text: &str) -> Option<LikelyId> {
        let renamed = self.git.before_changes().renamed_id.as_ref();
        if let Some(renamed) = renamed.filter(|renamed| renamed.file == file && renamed.old == missing) {
            return Some(LikelyId {
                id: renamed.new.clone(),
                evidence: "the heading was renamed".into(),
                is_proven: true,
            });
        }
        let open = || {
            let project = self.projects.of(file);
            let present = self.projects.files().text(file).and_then(|text| project.parse(file, text.to_string()));
            let former = self.git.before_changes().versions_of(file).next();
            let former = former.and_then(|before| project.parse(file, before.text.clone()));
            HeadingSearch::new(&project.ids(file), present.as_ref(), former.as_ref())
        };
        get_or_make(&self.heading_searches, file, open).find(missing, text)
    }

    /// Finds the page that now has a section which a link seeks at `address`.
    fn moved_section(&self, project: &Project, address: &str, id: &str) -> Option<TracedTarget> {
        let ids_of = |file: &Path| self.ids_of(project, file);
        let key = project.layout().root.join(project.kind.name);
        get_or_make(&self.section_searches, &key, || SectionSearch::new(project, ids_of)).find(address, id)
    }

    fn file_search(&self, project: &Arc<Project>, origin: &Path) -> Arc<FileSearch> {
        let root = project.layout().root.as_path();
        // Outside a checkout, a project of plain files has no top.
        let folder = match root.parent() {
            Some(_) => root,
            None if origin.starts_with(&self.working_folder) && self.working_folder != root => &self.working_folder,
            None => paths::folder_of(origin),
        };
        let open = || FileSearch::new(Arc::clone(project), folder, self.projects);
        get_or_make(&self.file_searches, &folder.join(project.kind.name), open)
    }

    /// Names a file as the user would, from the working directory.
    pub(super) fn name_of(&self, file: &Path) -> String {
        paths::relative(&self.working_folder.join("file").to_string_lossy(), &file.to_string_lossy())
    }
}

fn get_or_make<T>(map: &LazyMap<T>, key: &Path, make: impl FnOnce() -> T) -> Arc<T> {
    let cell = Arc::clone(locked(map).entry(key.into()).or_default());
    Arc::clone(cell.get_or_init(|| Arc::new(make())))
}

impl BrokenLink {
    fn new(name: String, reason: &str, is_newly_broken: bool) -> Box<Self> {
        let (address, missing_id, correction, guess, hint) = Default::default();
        let reason = reason.into();
        Box::new(Self {
            name,
            reason,
            address,
            names_source: false,
            missing_id,
            correction,
            guess,
            hint,
            is_newly_broken,
        })
    }

    /// Makes the new spelling the link's correction if it is proven, and else only a hint.
    fn offer(&mut self, new: Option<String>, evidence: &str, is_proven: bool) {
        let Some(new) = new else { return };
        self.hint = Some(if is_proven { evidence.into() } else { format!("did you mean {new}? ({evidence})") });
        (self.correction, self.guess) = if is_proven { (Some(new), None) } else { (None, Some(new)) };
    }
}
