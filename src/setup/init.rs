//! Looks at a site, and drafts its config.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use sitemend_base::error::UserError;
use sitemend_base::output_file;
use sitemend_config::Config;
use sitemend_crawl::{Crawler, FetchError, FetchOptions, HostLimiters, UrlSource};
use sitemend_page::Page;
use sitemend_page::editable_content::Platform;
use sitemend_stores::files::generators::{GENERATORS, GeneratorKind, Project, Projects, paths};
use toml::Value;
use url::Url;

use super::lychee::{self, LycheeConversion};
use super::site_variables;

/// Where a repository keeps its site's project, from the folder of the config.
const PROJECT_FOLDERS: [&str; 8] = ["", "docs", "doc", "docs/source", "doc/source", "website", "site", "book"];

pub(crate) struct ConfigDraft {
    /// Where the address that was given leads.
    pub url: Url,
    /// What makes the site, if that could be told.
    pub platform: Option<&'static str>,
    /// What a person has left to do.
    pub steps: Vec<String>,
    /// What became of the project's lychee settings, if it has any.
    pub lychee: Option<LycheeConversion>,
    text: String,
}

/// The parts of a config that depend on what makes the site.
struct StoreTemplate {
    platform: Option<&'static str>,
    /// Further lines for `[rules]`.
    rules: &'static str,
    sections: String,
    steps: Vec<String>,
}

/// Drafts a config for the site at `given`, or at the address that its generator's config has. `folder` is where the
/// config will lie, which may be the site's project.
pub(crate) async fn draft(given: Option<Url>, folder: &Path) -> Result<ConfigDraft> {
    let project = find_project(folder);
    // An address that nobody gave is not asked: the site may not be published yet, or the address a placeholder.
    let is_given = given.is_some();
    let (url, page) = match given {
        Some(given) => fetch_front_page(given).await?,
        None => (configured_address(project.as_ref().map(|(project, _)| &**project))?, None),
    };
    let named = |generator: &&GeneratorKind| {
        let claimed = page.as_ref().and_then(|page| page.meta("generator")).unwrap_or_default();
        claimed.to_lowercase().contains(&generator.name.to_lowercase())
    };
    let here = project.as_ref().map(|(project, path)| (project.kind, Some(*path)));
    let generator = here.or_else(|| Some((GENERATORS.iter().find(named)?, None)));
    let mut store = match (page.as_ref().and_then(Platform::of), generator) {
        (Some(Platform::WordPress), _) => wordpress(&url),
        (Some(Platform::Ghost), _) => ghost(&url),
        (None, Some((generator, path))) => generated(generator, path),
        (None, None) => unknown(),
    };
    let mut crawl = "# [crawl]\n# rate = 10 # the most requests a second\n# exclude = [\"/search/**\"]\n".to_string();
    if is_given && page.is_none() {
        let variable = site_variables::name_for("SITE_PASSWORD", &url);
        crawl += &format!("# basic-auth = {{ user = \"staging\", password = {{ env = \"{variable}\" }} }}\n");
        let step = "The site turned sitemend away. Give its login under [crawl], or let sitemend in.";
        store.steps.insert(0, step.into());
    }
    let lychee = lychee::convert(folder, &url);
    if let Some(LycheeConversion { files, sections, .. }) = &lychee {
        // The commented examples go below the real `[crawl]`, so that they still work when they are uncommented.
        let (settings, tables) = sections.split_at(sections.find("\n\n[").map_or(sections.len(), |end| end + 1));
        let examples: String = crawl.split_inclusive('\n').filter(|line| !line.contains('[')).collect();
        crawl = format!("# Converted from {}.\n{settings}{examples}{tables}", files.join(" and "));
    }
    store.steps.extend(["Check the set-up: sitemend doctor", "Find the defects: sitemend sweep"].map(String::from));
    let text = format!(
        "url = {}\n\n\
         # \"detect\" never writes, \"review\" asks before each write, and \"heal\" writes every repair that it can prove.\n\
         mode = \"detect\"\n\n{crawl}\n\
         [rules]\n# Also report links that work only through a permanent redirect.\nenable = [\"moved-link\"]\n{}\n{}\n\
         # Where you know a dead address's successor, links are corrected instead of removed.\n\
         # [redirects]\n# \"/old\" = \"/new\"\n",
        Value::from(url.as_str()),
        store.rules,
        store.sections
    );
    Ok(ConfigDraft { url, platform: store.platform, steps: store.steps, lychee, text })
}

impl ConfigDraft {
    pub(crate) fn save(&self, path: &Path, replace: bool) -> Result<()> {
        let fill = |file: &mut File| file.write_all(self.text.as_bytes());
        let saved = match replace {
            true => output_file::write(path, fill),
            false => File::create_new(path).and_then(|mut file| fill(&mut file)),
        };
        match saved {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                let cause = format!("{} exists already", path.display());
                bail!(UserError::new(cause, "Name another file with --config, or replace it with --force."))
            }
            saved => saved.with_context(|| format!("cannot write {}", path.display())),
        }
    }
}

/// Finds the generator's project in the folder, or in a usual one below it, with its path from there.
fn find_project(folder: &Path) -> Option<(Arc<Project>, &'static str)> {
    let projects = Projects::default();
    PROJECT_FOLDERS.into_iter().find_map(|path| {
        let root = paths::absolute(&folder.join(path));
        let project =
            projects.around(&root).filter(|project| project.has_addresses() && project.layout().root == root)?;
        Some((project, path))
    })
}

fn configured_address(project: Option<&Project>) -> Result<Url> {
    let help = "Give the address of the site's front page: sitemend init https://example.com";
    let Some(project) = project else {
        bail!(UserError::new("there is no site generator's project in this folder", help))
    };
    let cause = || format!("cannot tell the site's address from the config of this {} project", project.kind.name);
    let url = project.layout().site_url.clone().ok_or_else(|| UserError::new(cause(), help))?;
    if !url.username().is_empty() || url.password().is_some() {
        bail!(UserError::new(format!("the address in the config of {} has a login in it", project.kind.name), help));
    }
    Ok(url)
}

/// Gives where the address leads, and the page there unless the site refuses to show it.
async fn fetch_front_page(given: Url) -> Result<(Url, Option<Page>)> {
    let crawler = Crawler::open(Arc::new(Config::for_site(given.clone())), None, HostLimiters::default()).await?;
    let answer = crawler.fetch(&given, FetchOptions { source: UrlSource::Start, ..FetchOptions::PAGE }).await;
    let reply = match answer.result {
        Ok(reply) if reply.is_html() => reply,
        Ok(_) => {
            bail!(UserError::new(format!("{given} is not a web page"), "Give the address of the site's front page."))
        }
        Err(FetchError::Unverified(doubt)) if doubt.is_refusal() => return Ok((given, None)),
        Err(miss) => {
            bail!(UserError::new(format!("cannot read {given}: {miss}"), "Check the address, and that the site is up."))
        }
    };
    let page = Page::from_response(answer.url.clone(), reply.content_type(), &reply.body);
    let mut page = page.with_context(|| format!("cannot read {}", answer.url))?;
    let links = reply.headers.get_all("link").iter().filter_map(|value| value.to_str().ok());
    links.for_each(|value| page.add_link_header(value));
    // A sweep stays on its origin, but a front page that leads on to one language must not narrow it to that.
    let mut url = answer.url;
    if url.path().trim_end_matches('/') != given.path().trim_end_matches('/') {
        url.set_path(given.path());
    }
    url.set_query(given.query());
    url.set_fragment(None);
    Ok((url, Some(page)))
}

fn wordpress(site: &Url) -> StoreTemplate {
    let variable = site_variables::name_for("WP_APP_PASSWORD", site);
    let sections = format!(
        "[cms]\nkind = \"wordpress\"\nuser = \"editor\" # an editor or administrator\n\
         # An application password. Also {{ file = \"path\" }} or {{ command = [\"op\", \"read\", \"…\"] }}.\n\
         password = {{ env = \"{variable}\" }}\n"
    );
    let steps = vec![
        format!(
            "Set `user` in [cms], make that user an application password (Users > Profile), and put it in {variable}."
        ),
        "Install the plugin: sitemend wordpress-plugin --zip --output sitemend.zip, then upload and activate it."
            .into(),
    ];
    StoreTemplate { platform: Some("WordPress"), rules: "", sections, steps }
}

fn ghost(site: &Url) -> StoreTemplate {
    let variable = site_variables::name_for("GHOST_ADMIN_KEY", site);
    let rules = "# Ghost itself makes the site's own links absolute, so no edit could repair them.\n\
                 disable = [\"absolute-self-link\"]\n";
    let sections = format!(
        "[cms]\nkind = \"ghost\"\nkey = {{ env = \"{variable}\" }}\n\
         # The integration's \"API URL\", if that is not the site's address, as on Ghost(Pro):\n\
         # api = \"https://example.ghost.io\"\n"
    );
    let step = format!("Add a custom integration (Settings > Integrations), and put its Admin API key in {variable}.");
    StoreTemplate { platform: Some("Ghost"), rules, sections, steps: vec![step] }
}

/// `path` leads from the config's folder to the project, if that is at hand.
fn generated(generator: &GeneratorKind, path: Option<&str>) -> StoreTemplate {
    let (root, build) = match path.unwrap_or_default() {
        "" => (if generator.name == "Hugo" { "content" } else { "." }, Value::from(generator.build.to_vec())),
        path => (path, Value::from(vec!["sh", "-c", &format!("cd {path} && {}", generator.build.join(" "))])),
    };
    let sections = format!(
        "# To repair by commit or pull request instead, use kind = \"git\" and name a `remote`.\n\
         [cms]\nkind = \"files\"\nroot = \"{root}\"\n\
         # Runs after a run that wrote. If it fails, the run's repairs are taken back.\nbuild = {build}\n"
    );
    let for_hugo = "# Hugo's `ref` shortcode makes absolute links that are not in the source. Use `relref`, or:\n\
                    # disable = [\"absolute-self-link\"]\n";
    let rules = if generator.name == "Hugo" { for_hugo } else { "" };
    let step = format!("Move the config to the top of the {} project, where `root` and `build` start.", generator.name);
    StoreTemplate {
        platform: Some(generator.name),
        rules,
        sections,
        steps: if path.is_some() { Vec::new() } else { vec![step] },
    }
}

fn unknown() -> StoreTemplate {
    let sections = "# Where the content is stored: \"files\", \"git\", \"wordpress\", \"ghost\" or \"rest\".\n\
                    # [cms]\n# kind = \"files\"\n# root = \"content\"\n";
    let step = "To have defects repaired, and not only found, fill in [cms].";
    StoreTemplate { platform: None, rules: "", sections: sections.into(), steps: vec![step.into()] }
}
