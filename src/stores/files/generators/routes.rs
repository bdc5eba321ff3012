//! The addresses that a source file gets, by the conventions of the common site generators.

use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::Regex;
use sitemend_page::front_matter::FrontMatter;
use unicode_normalization::UnicodeNormalization;

/// A path with what generators vary taken out: letter case, escapes, `.html`, `index.html`, and outer slashes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct NormalizedPath(Vec<String>);

impl NormalizedPath {
    pub(crate) fn of(path: &str) -> Self {
        let path: String = percent_decode_str(path).decode_utf8_lossy().to_lowercase().nfc().collect();
        let path = path.strip_suffix(".html").or(path.strip_suffix(".htm")).unwrap_or(&path);
        let mut segments = Vec::new();
        for segment in path.split('/') {
            match segment {
                "" | "." => {}
                ".." => drop(segments.pop()),
                _ => segments.push(segment.replace(' ', "-")),
            }
        }
        segments.pop_if(|last| last == "index");
        Self(segments)
    }

    /// Returns this path as seen from `base`, if it is under it.
    pub(crate) fn below(&self, base: &Self) -> Option<Self> {
        self.0.strip_prefix(base.0.as_slice()).map(|rest| Self(rest.into()))
    }

    pub(crate) fn name(&self) -> &str {
        self.0.last().map_or("", String::as_str)
    }

    /// Whether this is the path of a listing. A tag's page may be named like a post, and show all of its text.
    pub(crate) fn is_listing(&self) -> bool {
        const KINDS: [&str; 7] = ["tag", "tags", "category", "categories", "author", "authors", "page"];
        self.0.iter().nth_back(1).is_some_and(|parent| KINDS.contains(&parent.as_str()))
    }

    fn shared_tail(&self, other: &Self) -> usize {
        self.0.iter().rev().zip(other.0.iter().rev()).take_while(|(ours, theirs)| ours == theirs).count()
    }
}

#[derive(Debug)]
pub(crate) struct SourceRoutes {
    /// The likeliest address, below the site's own.
    pub address: String,
    /// Addresses that its path or its front matter spell out.
    exact: Vec<NormalizedPath>,
    /// Last segments that it may have under a permalink pattern, which only the generator's config knows.
    names: Vec<String>,
    aliases: Vec<NormalizedPath>,
}

impl SourceRoutes {
    /// Works out a file's addresses. `path` is below the folder whose layout is the site's, with `/` between its parts.
    pub(crate) fn of(path: &str, matter: &FrontMatter) -> Self {
        static LANGUAGE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"^(.+)\.([a-z]{2}(?:-[A-Za-z]{2,4})?)$").unwrap());
        static DATE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^(\d{4})-(\d\d?)-(\d\d?)-(.+)$").unwrap());
        static ORDER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(^|/)\d+\s*[-_.]+\s*(\D)").unwrap());

        let literal = path.rsplit_once('.').map_or(path, |(stem, _)| stem);
        let (language, plain) = match LANGUAGE.captures(literal).map(|found| found.extract()) {
            Some((_, [plain, language])) => (language, plain),
            None => ("", literal),
        };
        let (mut folder, mut stem) = split(plain);
        let is_readme = stem.eq_ignore_ascii_case("readme");
        let is_index = is_readme || matches!(stem, "index" | "_index");
        if is_index {
            (folder, stem) = split(folder);
        }

        let slug = matter.get("slug");
        let is_pattern = |url: &&str| url.contains(['{', ':']) || matches!(*url, "false" | "pretty" | "date" | "none");
        let given = matter.get("url").or(matter.get("permalink")).filter(|url| !is_pattern(url));
        let given = given.or(slug.filter(|slug| slug.starts_with('/')));
        let own = slug.unwrap_or(stem);
        let dated = DATE.captures(stem).map(|found| found.extract().1);

        let mut paths = Vec::new();
        if let Some(given) = given {
            paths.push(given.to_string());
        } else if let (Some([year, month, day, title]), Some(categories)) = (dated, folder.strip_suffix("_posts")) {
            paths.push(format!("{categories}/{year}/{month:0>2}/{day:0>2}/{}.html", slug.unwrap_or(title)));
        } else {
            // A plain HTML file is served under its own name.
            let is_plain = path.to_lowercase().ends_with(".html") && !is_index && slug.is_none();
            if is_plain {
                paths.push(path.into());
            }
            paths.push(format!("{language}/{folder}/{own}/"));
            paths.push(ORDER.replace_all(&format!("{language}/{folder}/{own}"), "$1$2").into());
            if slug.is_none() {
                paths.push(literal.into());
            }
        }
        let address: Vec<&str> = paths[0].split_inclusive('/').filter(|part| *part != "/").collect();
        let address = address.concat();

        let mut exact: Vec<NormalizedPath> = paths.iter().map(|path| NormalizedPath::of(path)).collect();
        let title = matter.get("title").map(slugify);
        let undated = dated.map(|[.., title]| title);
        let names = [Some(stem), slug, undated, matter.get("id"), title.as_deref()].into_iter().flatten();
        let mut names: Vec<String> = names.map(|name| NormalizedPath::of(name).name().into()).collect();
        names.extend(exact.iter().map(|route| route.name().into()));
        names.push(slugify(own));
        // Many a README is only for the repository, so the page has to show its words.
        if is_readme && given.is_none() {
            exact.clear();
        }

        let aliases = ["aliases", "alias", "redirect_from"].into_iter().flat_map(|key| matter.all(key));
        let aliases = aliases
            .map(|alias| NormalizedPath::of(&format!("{}/{alias}", if alias.starts_with('/') { "" } else { folder })));
        Self { address, exact, names, aliases: aliases.collect() }
    }

    /// Lists the last segment of every address that it has, might have or had.
    pub(crate) fn all_names(&self) -> impl Iterator<Item = &str> {
        self.names.iter().map(String::as_str).chain(self.aliases.iter().map(NormalizedPath::name))
    }

    pub(crate) fn has(&self, route: &NormalizedPath) -> bool {
        self.exact.contains(route)
    }

    pub(crate) fn has_alias(&self, route: &NormalizedPath) -> bool {
        self.aliases.contains(route)
    }

    /// Scores how well `route` fits under some permalink pattern: the higher, the more of its path agrees.
    pub(crate) fn pattern_fit(&self, route: &NormalizedPath) -> Option<usize> {
        let tail =
            || self.exact.iter().chain([&NormalizedPath::of(&self.address)]).map(|own| own.shared_tail(route)).max();
        self.names.iter().any(|name| name == route.name()).then(|| tail().unwrap_or_default().max(1))
    }
}

fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

fn slugify(title: &str) -> String {
    let kept = title.to_lowercase().replace(|c: char| !c.is_alphanumeric() && !" -_".contains(c), "");
    kept.split([' ', '-']).filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn routes(path: &str, matter: &str) -> SourceRoutes {
        SourceRoutes::of(path, &FrontMatter::of(&format!("---\n{matter}\n---\n")).unwrap())
    }

    #[test]
    fn a_path_or_front_matter_spells_out_the_address() {
        for (path, matter, address) in [
            ("index.html", "", "/"),
            ("_index.md", "", "/index.html"),
            ("a/b.html", "", "/a/b.html"),
            ("a/index.htm", "", "/a/"),
            ("posts/My Café.md", "", "/posts/my-caf%C3%A9/"),
            ("posts/bundle/index.md", "slug: named", "/posts/named/"),
            ("posts/a.fr.md", "", "/fr/posts/a/"),
            ("_index.pt-br.md", "", "/pt-br/"),
            ("node.js.md", "", "/node.js/"),
            ("a.md", "url: /x/y.html", "/x/y.html"),
            ("a.md", "permalink: x/index.html", "/x/"),
            ("news/_posts/2020-1-02-a.markdown", "", "/news/2020/01/02/a.html"),
            ("02-guide/01-intro.mdx", "", "/guide/intro"),
            ("guide/a.md", "slug: /", "/"),
        ] {
            assert!(routes(path, matter).has(&NormalizedPath::of(address)), "{path} at {address}");
        }
    }

    #[test]
    fn front_matter_takes_the_usual_address_away() {
        for matter in ["slug: b", "url: /b/", "permalink: /b/"] {
            assert!(!routes("a.md", matter).has(&NormalizedPath::of("/a/")), "{matter}");
        }
    }

    #[test]
    fn a_permalink_pattern_is_guessed_by_the_last_segment() {
        for (path, matter, address) in [
            ("posts/a.md", "", "/2020/01/a/"),
            ("posts/a.md", "title: Hello, World!", "/2020/hello-world/"),
            ("_posts/2020-01-02-a.md", "permalink: /:year/:title/", "/2020/a/"),
            ("blog/2020-01-02-a/index.md", "", "/blog/2020/01/02/a"),
            ("guide/a.md", "id: b", "/docs/guide/b"),
            ("guide/README.md", "", "/guide/"),
            ("a.en.md", "", "/a/"),
        ] {
            let (routes, route) = (routes(path, matter), NormalizedPath::of(address));
            assert!(!routes.has(&route) && routes.pattern_fit(&route).is_some(), "{path} at {address}");
        }
        assert_eq!(routes("posts/a.md", "").pattern_fit(&NormalizedPath::of("/posts/b/")), None);
    }

    #[test]
    fn a_relative_alias_starts_beside_the_page() {
        let routes = routes("posts/new.md", "aliases: [old, /older.html, ../oldest/]");
        assert_eq!(routes.address, "posts/new/");
        assert!(
            ["/posts/old/", "/older.html", "/oldest/"].iter().all(|path| routes.has_alias(&NormalizedPath::of(path)))
        );
    }
}
