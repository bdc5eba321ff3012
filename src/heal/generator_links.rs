//! Matches the links of a source file with those of its built page, and writes a new target in the old link's style.
//!
//! The project index says where a link leads and how another is spelt. Generators differ in what they make of a link to
//! a missing file, so there the built page decides among the likely addresses.
//!
//! These examples show the styles:
//!
//! | written | after the page has moved to `guide/start` |
//! | --- | --- |
//! | `[a](intro.md#steps)` | `[a](guide/start.md#steps)` |
//! | `[a](../intro/)` | `[a](../guide/start/)` |
//! | `[a](/intro/)` | `[a](/guide/start/)` |
//! | `{{< ref "/intro.md" >}}` | `{{< ref "/guide/start.md" >}}` |
//! | `[a](@site/docs/intro.md)` | `[a](@site/docs/guide/start.md)` |
//! | ``:doc:`intro` `` | ``:doc:`guide/start` `` |
//!
//! A Markdown link whose new target has no source file gets a plain address. A `ref` or a role that cannot name its new
//! target is held, as is a link to a Sphinx label.
//!
//! A link in an included file is repaired there, once for all the pages that show it. It is held if the file is outside
//! `root`, or if the link leads elsewhere from each of those pages.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use sitemend_base::address::{is_web, without_fragment};
use sitemend_base::mistyped_address::starts_with_host;
use sitemend_page::{Link, LinkResolver, Notation, Page};
use sitemend_stores::files::ProjectFile;
use sitemend_stores::files::generators::{NewTarget, Project, Resolution, WrittenLink, paths};
use url::Url;

use crate::addresses::normalized_destination;

/// What a built page links to, and the site that it is on.
pub(crate) struct BuiltLinks {
    site: Url,
    exact: FxHashSet<Url>,
    by_destination: FxHashMap<String, Url>,
}

impl BuiltLinks {
    pub(crate) fn of(public: &Page, site: &Url) -> Self {
        Self::among(&public.targets, site)
    }

    /// For a caller who cares only about some of the page's targets. They have no fragments.
    pub(crate) fn among(targets: &[Url], site: &Url) -> Self {
        let by_destination = targets.iter().map(|url| (normalized_destination(url), url.clone())).collect();
        Self { site: site.clone(), exact: targets.iter().cloned().collect(), by_destination }
    }

    /// Returns the page's own spelling of the first of these addresses that it has.
    fn find(&self, candidates: &[Url]) -> Option<Url> {
        let alike = || candidates.iter().find_map(|url| self.by_destination.get(&normalized_destination(url)));
        candidates.iter().find(|url| self.exact.contains(url)).or_else(alike).cloned()
    }
}

pub(crate) struct GeneratorLinks {
    file: ProjectFile,
    /// The source of the built page. It is not `file` if that is included.
    from: PathBuf,
    built: Arc<BuiltLinks>,
}

impl GeneratorLinks {
    pub(crate) fn new(file: ProjectFile, page: &Url, built: Arc<BuiltLinks>) -> Self {
        let source = Project::address_in(page, &built.site).and_then(|address| file.project.source_of(&address));
        let including =
            source.filter(|source| *source != file.path && file.project.includes(source).contains(&file.path));
        Self { from: including.unwrap_or_else(|| file.path.clone()), file, built }
    }

    /// Returns the source that the link starts at.
    fn origin(&self, link: &WrittenLink) -> &Path {
        if self.file.project.starts_at_included_file(link) { &self.file.path } else { &self.from }
    }

    fn url(&self, address: &str) -> Option<Url> {
        let front = self.built.site.path().trim_end_matches('/');
        self.built.site.join(&format!("{front}{}", paths::escaped(address))).ok()
    }

    /// Returns the address that the index predicts for the link, without query and fragment.
    fn predicted(&self, resolution: &Resolution) -> Option<Url> {
        match resolution {
            Resolution::File { file, .. } => self.file.project.url_of(file, &self.built.site),
            Resolution::Generated { address } => self.url(address),
            Resolution::Dead(missing) => self.url(missing.address.as_deref()?),
            Resolution::Redirect { .. } | Resolution::Unverified(_) | Resolution::Outside => None,
        }
    }

    /// Whether each page that shows the file reads the link alike.
    fn reads_alike_everywhere(&self, link: &WrittenLink) -> bool {
        let ProjectFile { project, path, .. } = &self.file;
        let own = Some(path.as_path()).filter(|path| project.site().is_published(path));
        let mut pages = project.pages_including(path).iter().map(PathBuf::as_path).chain(own);
        let here = project.resolve(&self.from, link);
        project.starts_at_included_file(link)
            || pages.all(|page: &Path| page == self.from || project.resolve(page, link) == here)
    }

    fn spell_on_site(&self, old: &WrittenLink, new: &Url) -> Option<String> {
        let keeps_query = new.query().unwrap_or_default() == old.query().trim_start_matches('?');
        let is_own = new.origin() == self.built.site.origin() && keeps_query;
        let address = Project::address_in(new, &self.built.site).filter(|_| is_own)?;
        let file =
            self.file.project.source_of(&address).or_else(|| self.file.project.source_of(&format!("{address}.html")));
        let target = file.as_deref().map_or(NewTarget::Address(&address), NewTarget::File);
        let fragment = new.fragment().map(|id| percent_encoding::percent_decode_str(id).decode_utf8_lossy());
        self.file.project.spell(self.origin(old), old, target, fragment.as_deref())
    }
}

/// Returns the link as it is written, if the generator may turn it into another address of the site.
fn convertible<'p>(page: &'p Page, link: &Link) -> Option<WrittenLink<'p>> {
    let written = WrittenLink::of(page, link);
    let is_convertible = match link.notation {
        Notation::Address => is_web(page.target(link)) && !written.is_absolute() && !starts_with_host(written.text),
        Notation::Include | Notation::CodeInclude | Notation::Snippet | Notation::Module => false,
        Notation::UndefinedReference | Notation::ToctreeEntry => false,
        _ => true,
    };
    is_convertible.then_some(written)
}

/// Returns the addresses that a link may have if its generator does not look the file up: as it is written, or with
/// `.html` for its ending.
fn unconverted(page: &Page, written: &WrittenLink) -> Vec<Url> {
    let Ok(url) = page.base.join(written.text).map(|url| without_fragment(&url)) else { return Vec::new() };
    let mut as_html = url.clone();
    if let Some(stem) = url.path().strip_suffix(".md") {
        as_html.set_path(&format!("{stem}.html"));
    }
    vec![url, as_html]
}

impl LinkResolver for GeneratorLinks {
    fn address(&self, page: &Page, link: &Link) -> Option<Url> {
        let is_plain = link.notation == Notation::Address;
        let written = convertible(page, link).filter(|written| !(is_plain && written.path().is_empty()))?;
        let resolution = self.file.project.resolve(self.origin(&written), &written);
        let mut predicted = self.predicted(&resolution);
        predicted.iter_mut().for_each(|url| url.set_query(written.query().strip_prefix('?')));
        let mut candidates = if is_plain { unconverted(page, &written) } else { Vec::new() };
        let as_written = candidates.first().cloned();
        let is_as_written =
            |url: &Url| as_written.as_ref().map(normalized_destination) == Some(normalized_destination(url));
        if predicted.as_ref().is_some_and(is_as_written) && written.text.starts_with('/') {
            return None;
        }
        candidates.extend(predicted.clone());
        let mut address = self.built.find(&candidates).or(predicted)?;
        let of_label = if let Resolution::File { fragment, .. } = &resolution { fragment.as_deref() } else { None };
        address.set_fragment(link.fragment.as_deref().or(of_label));
        Some(address)
    }

    fn intended_address(&self, page: &Page, link: &Link) -> Option<Url> {
        let project = &self.file.project;
        let written = convertible(page, link)?;
        let Resolution::Dead(missing) = project.resolve(self.origin(&written), &written) else { return None };
        let address = missing.address.filter(|_| missing.file.is_some())?;
        // A redirect of the generator's may lead on from there.
        let heir = project.source_of(&address).and_then(|file| project.url_of(&file, &self.built.site));
        let mut intended = heir.or_else(|| self.url(&address)).filter(|url| url != page.target(link))?;
        intended.set_fragment(link.fragment.as_deref());
        Some(intended)
    }

    fn spell(&self, page: &Page, link: &Link, new: &Url) -> Option<Result<String, String>> {
        let (old, is_plain) = (convertible(page, link)?, link.notation == Notation::Address);
        let keeps_page = link.notation != Notation::Label && without_fragment(new) == *page.target(link);
        let is_root_address =
            is_plain && old.text.starts_with('/') && unconverted(page, &old).first() == Some(page.target(link));
        let styled = match new.fragment() {
            Some(fragment) if keeps_page => {
                Some(format!("{}#{fragment}", old.text.split('#').next().unwrap_or_default()))
            }
            _ if is_root_address => None,
            _ => self.spell_on_site(&old, new),
        };
        let spelt = styled.as_deref().map(|text| WrittenLink { text, ..old });
        if !self.reads_alike_everywhere(&old) || spelt.is_some_and(|link| !self.reads_alike_everywhere(&link)) {
            return Some(Err("several pages include this file, and the link leads elsewhere from each".into()));
        }
        let refusal = || Err(format!("the link's notation cannot name {new}"));
        styled.map(Ok).or_else(|| (!is_plain).then(refusal))
    }
}
