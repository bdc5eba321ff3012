//! The redirects that a project asks of its host, in `_redirects`, `netlify.toml` or `vercel.json`.

use super::config_data;
use super::site_index::{RedirectTarget, SiteIndex};

/// What the host may serve beyond the build's files.
#[derive(Default)]
pub(super) struct HostRules {
    /// What each rule with a wildcard has before its first one, and after its last.
    patterns: Vec<(String, String)>,
    /// Netlify finds a page in any letter case, and `a.html` at `a/`.
    is_lenient: bool,
}

impl HostRules {
    /// Reads the rules, and enters those for one address in the index.
    pub(super) fn read(site: &mut SiteIndex) -> Self {
        let root = &site.layout.root;
        let list = site.file_at("/_redirects").map_or_else(|| root.join("_redirects"), Into::into);
        let list = site.files.text(&list).unwrap_or_default();
        let lines = list
            .lines()
            .map(str::split_whitespace)
            .filter_map(|mut words| Some((words.next()?, words.next()?, words.next().unwrap_or_default())));
        let mut rules: Vec<(&str, &str, &str)> = lines.collect();
        let netlify = config_data::read(&site.files, &root.join("netlify.toml"));
        let vercel = config_data::read(&site.files, &root.join("vercel.json"));
        for (config, from, to) in [(&netlify, "from", "to"), (&vercel, "source", "destination")] {
            let lists = config.iter().flat_map(|config| [&config["redirects"], &config["rewrites"]]);
            for rule in lists.filter_map(|list| list.as_array()).flatten() {
                let text = |key: &str| rule[key].as_str().unwrap_or_default();
                rules.push((text(from), text(to), text("status")));
            }
        }
        let mut patterns = Vec::new();
        for (from, to, _) in rules.into_iter().filter(|(.., status)| !status.starts_with('4')) {
            let Some(from) = site.layout.without_base(from).filter(|_| from.starts_with('/')) else { continue };
            if let Some(wildcard) = from.find(['*', ':', '(']) {
                let after_last = &from[from.rfind(['*', ':', ')']).unwrap_or(wildcard)..];
                let end = after_last.find('/').map_or("", |at| &after_last[at..]);
                let [start, end] = [&from[..wildcard], end].map(|part| part.trim_end_matches('/').to_owned());
                patterns.push((start, end));
                continue;
            }
            let to = site.layout.without_base(to).filter(|_| to.starts_with('/'));
            site.add_redirect(from, to.map_or(RedirectTarget::Outside, |to| RedirectTarget::Address(to.into())));
        }
        Self { patterns, is_lenient: netlify.is_some() }
    }

    pub(super) fn may_serve(&self, site: &SiteIndex, address: &str) -> Option<String> {
        let lower = address.to_lowercase();
        let bare = lower.trim_end_matches('/').trim_end_matches(".html");
        if self.is_lenient && [&lower, bare, &format!("{bare}.html")].iter().any(|one| site.file_at(one).is_some()) {
            return Some("Netlify may serve a page whose address is spelt a little differently".into());
        }
        self.patterns
            .iter()
            .any(|(start, end)| address.starts_with(start) && address.trim_end_matches('/').ends_with(end))
            .then(|| "a rule of the host may redirect it".into())
    }
}
