use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::PathBuf;
use std::process::Command;

use sitemend_base::document::DocumentId;
use tempfile::TempDir;

use super::*;

struct Folder(TempDir);

impl Folder {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(TempDir::new().unwrap());
        files.iter().for_each(|(name, text)| folder.put(name, text));
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join("site").join(name)
    }

    fn put(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }
}

fn at(path: &str, html: &str) -> Page {
    page(&format!("https://example.com{path}"), html)
}

#[async_trait(?Send)]
impl StoreFixture for Folder {
    async fn open(&self) -> Box<dyn Store> {
        open(self.0.path(), "https://example.com", "[cms]\nkind = 'files'\nroot = 'site'").await
    }

    fn add(&self, slug: &str, html: &str) -> Page {
        let name = format!("{slug}.md");
        self.put(&name, format!("---\r\ndraft: false\r\n---\r\n{html} \n\r\nno line end"));
        fs::set_permissions(self.path(&name), fs::Permissions::from_mode(0o640)).unwrap();
        at(&format!("/{slug}/"), html)
    }

    fn edit(&self, slug: &str, old: &str, new: &str) {
        self.put(&format!("{slug}.md"), self.stored(slug).0.replace(old, new));
    }

    fn unpublish(&self, slug: &str) {
        self.edit(slug, "draft: false", "draft: true");
    }

    fn stored(&self, slug: &str) -> (String, String) {
        let path = self.path(&format!("{slug}.md"));
        let (about, files) = (path.metadata().unwrap(), fs::read_dir(self.path("")).unwrap().count());
        (fs::read_to_string(path).unwrap(), format!("{:o} {} {files}", about.mode(), about.uid()))
    }
}

#[tokio::test]
async fn the_store_conforms() {
    conforms(&Folder::with(&[])).await;
}

#[tokio::test]
async fn a_file_keeps_its_encoding_and_bom() {
    let text = "<meta charset=latin1>\r\n<p>café OLD</p>\r\n";
    let encodings: [fn(&str) -> Vec<u8>; 4] = [
        |text| format!("\u{feff}{text}").into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
        |text| encoding_rs::WINDOWS_1252.encode(text).0.into(),
    ];
    let folder = Folder::with(&[]);
    let (cms, page) = (folder.open().await, at("/a.html", ""));
    for encode in encodings {
        folder.put("a.html", encode(text));
        repair(&*cms, &page).await.unwrap();
        assert_eq!(fs::read(folder.path("a.html")).unwrap(), encode(&text.replace("OLD", "NEW")));
    }
    let latin = cms.read(&cms.locate(&page).await.unwrap()).await.unwrap();
    fails(cms.write(&latin, "Москва", "").await, "Refused", "cannot hold");
    folder.put("a.html", text);
    fails(repair(&*cms, &page).await, "Refused", "declares windows-1252");
    folder.put("a.html", b"caf\xe9 OLD");
    fails(repair(&*cms, &page).await, "Refused", "not valid UTF-8");
}

#[tokio::test]
async fn a_link_stays_a_link_and_its_file_is_repaired() {
    let folder = Folder::with(&[("../shared/a.md", "OLD"), ("b.md", "")]);
    symlink("../shared/a.md", folder.path("a.md")).unwrap();
    symlink(".", folder.path("loop")).unwrap();
    symlink("nowhere", folder.path("dangling.md")).unwrap();
    repair(&*folder.open().await, &at("/a/", "")).await.unwrap();
    assert!(folder.path("a.md").is_symlink());
    assert_eq!(fs::read_to_string(folder.path("../shared/a.md")).unwrap(), "NEW");
}

#[tokio::test]
async fn what_cannot_be_repaired_for_certain_is_held() {
    let folder = Folder::with(&[
        ("about.md", "OLD"),
        ("about/index.md", "OLD"),
        ("broken.md", "---\ntitle: 'open\n---\nOLD"),
        ("template.njk", "OLD"),
        ("posts/rust.md", "Words of a post"),
    ]);
    let cms = folder.open().await;
    for (path, shown, words) in [
        ("/about/", "OLD", "about.md, about/index.md"),
        ("/broken/", "OLD", "front matter"),
        ("/template/", "OLD", "neither Markdown nor HTML"),
        ("/tags/rust/", "Words of a post", "no published source"),
        ("/2020/rust/", "Something else entirely", "no published source"),
    ] {
        fails(cms.locate(&at(path, shown)).await, "Refused", words);
    }
    fails(cms.read(&DocumentId::Single("../sitemend.toml".into())).await, "Refused", "not a file below");
}

#[tokio::test]
async fn a_whole_project_can_be_the_root() {
    for (marker, source, built, path) in [
        ("_config.yml", "_posts/2020-01-02-a.md", "_site/news/2020/01/02/a.html", "/news/2020/01/02/a.html"),
        (".eleventy.js", "src/notes/2020-01-02-a.md", "_site/notes/a/index.html", "/notes/a/"),
        ("astro.config.mjs", "src/content/blog/a.mdx", "dist/blog/a/index.html", "/blog/a/"),
        ("docusaurus.config.ts", "docs/01-start/02-a.md", "build/docs/start/a/index.html", "/docs/start/a"),
        ("mkdocs.yml", "docs/README.md", "site/index.html", "/"),
    ] {
        let folder = Folder::with(&[
            (marker, ""),
            (source, "Its own words"),
            (built, "Its own words"),
            ("README.md", "Install"),
        ]);
        assert_eq!(folder.open().await.locate(&at(path, "Menu. Its own words")).await.unwrap().to_string(), source);
    }
}

#[tokio::test]
async fn every_page_that_hugo_builds_leads_back_to_its_source() {
    let config = "baseURL = 'https://example.com/docs/'\ndisableKinds = ['taxonomy', 'term', 'RSS', 'sitemap']\n\
                  [permalinks]\nposts = '/:year/:month/:title/'\n[languages.en]\nweight = 1\n[languages.fr]\nweight = 2";
    let layout = "<p id=source>{{ with .File }}{{ .Path }}{{ end }}</p>{{ .Content }}";
    let sources = [
        ("_index.md", ""),
        ("_index.fr.md", ""),
        ("guide/_index.md", ""),
        ("guide/Über Uns.md", ""),
        ("guide/a.md", "slug: b"),
        ("guide/b.md", "url: /elsewhere/b.html"),
        ("guide/c.en.md", ""),
        ("guide/c.fr.md", ""),
        ("guide/bundle/index.md", "slug: leaf"),
        ("posts/p.md", "title: Hello, World\ndate: 2020-01-02"),
    ];
    let folder = Folder::with(&[
        ("config.toml", config),
        ("layouts/_default/single.html", layout),
        ("layouts/_default/list.html", layout),
    ]);
    for (number, (name, matter)) in sources.iter().enumerate() {
        folder.put(&format!("content/{name}"), format!("---\nweight: 1\n{matter}\n---\nText{number} and more{number}"));
    }
    assert!(Command::new("hugo").arg("--quiet").current_dir(folder.path("")).status().unwrap().success());

    let cms = open(folder.0.path(), "https://example.com/docs", "[cms]\nkind = 'files'\nroot = 'site/content'").await;
    let mut found = 0;
    for file in walkdir::WalkDir::new(folder.path("public")).into_iter().flatten().filter(|file| file.path().is_file())
    {
        let path =
            file.path().strip_prefix(folder.path("public")).unwrap().to_str().unwrap().trim_end_matches("index.html");
        let page = at(&format!("/docs/{path}"), &fs::read_to_string(file.path()).unwrap());
        let source =
            page.elements().find(|element| element.attribute("id") == Some("source")).map(|element| element.text());
        let source = source.filter(|source| !source.is_empty());
        found += usize::from(source.is_some());
        assert_eq!(cms.locate(&page).await.ok().map(|id| id.to_string()), source, "{path}");
    }
    assert_eq!(found, sources.len());
}

#[tokio::test]
async fn an_alias_is_a_move_and_any_file_owns_its_address() {
    let folder = Folder::with(&[
        ("posts/new.md", "---\naliases: [/old/, /shared/]\n---"),
        ("posts/other.md", "---\naliases: [/shared/]\n---"),
        ("_drafts/soon.md", ""),
        ("report.pdf", ""),
    ]);
    let cms = folder.open().await;
    let claim = async |path| cms.claim_on(&at(path, "").url).await.unwrap();
    assert_eq!(claim("/old/").await, AddressClaim::Moved(at("/posts/new/", "").url));
    assert_eq!(claim("/2031/01/soon.html").await, AddressClaim::Owned("the draft _drafts/soon.md".into()));
    for path in ["/shared/", "/report.pdf", "/posts/new.md"] {
        assert!(matches!(claim(path).await, AddressClaim::Owned(_)), "{path}");
    }
}

#[tokio::test]
async fn a_claim_sees_a_new_file_however_recently_the_folder_was_walked() {
    let folder = Folder::with(&[("a.md", "")]);
    let (cms, [by_address, by_name]) = (folder.open().await, ["/soon/", "/docs/later/"].map(|path| at(path, "").url));
    for address in [&by_address, &by_name] {
        assert_eq!(cms.recent_claim_on(address).await.unwrap(), AddressClaim::Nobody);
    }
    ["site/soon.md", "later.md"].iter().for_each(|name| std::fs::write(folder.0.path().join(name), "").unwrap());
    for address in [&by_address, &by_name] {
        assert!(matches!(cms.claim_on(address).await.unwrap(), AddressClaim::Owned(_)), "{address}");
        assert!(matches!(cms.recent_claim_on(address).await.unwrap(), AddressClaim::Owned(_)), "{address}");
    }
}

#[tokio::test]
async fn a_bad_root_or_build_is_named() {
    let folder = Folder::with(&[("a.md", ""), ("empty/a.txt", "")]);
    let with = async |keys: &str| {
        open(folder.0.path(), "https://example.com", &format!("[cms]\nkind = 'files'\n{keys}")).await
    };
    fails(with("root = 'nowhere'").await.check().await, "Setup", "Check `root`");
    fails(with("root = 'nowhere'").await.claim_on(&at("/a", "").url).await, "Setup", "Check `root`");
    fails(with("root = 'site/empty'").await.check().await, "Setup", "no Markdown or HTML");
    fails(with("root = 'site'\nbuild = ['./missing']").await.check().await, "Setup", "./missing");
    fails(
        with("root = 'site'\nbuild = ['sh', '-c', 'echo bad shortcode; exit 1']").await.publish().await,
        "Refused",
        "bad shortcode",
    );
}

#[tokio::test]
async fn a_generators_output_is_never_a_pages_source() {
    const PAGE: &str = "<p>OLD words</p>";
    for (output, evidence, text) in [
        ("docs/_build/html", "docs/conf.py", ""),
        ("anywhere", "anywhere/.buildinfo", ""),
        ("docs/site", "docs/mkdocs.yml", ""),
        ("docs/html/v2", "docs/mkdocs.yml", "site_dir: html/v2"),
        ("manual/book", "manual/book.toml", ""),
        ("manual/pages", "manual/book.toml", "[build]\nbuild-dir = \"pages\""),
        ("web/public", "web/hugo.toml", ""),
        ("web/public", "web/.gitignore", "/public/"),
        ("dist", "package.json", "{}"),
        ("docs/.vitepress/dist", "docs/index.md", ""),
        ("_site", "index.md", ""),
    ] {
        let folder = Folder::with(&[(evidence, text), (&format!("{output}/a.html"), PAGE)]);
        folder.put(&format!("{output}/index.html"), "");
        fails(repair(&*folder.open().await, &at("/a.html", PAGE)).await, "Refused", "no published source");
        let section = format!("[cms]\nkind = 'files'\nroot = 'site/{output}'");
        let as_root = open(folder.0.path(), "https://example.com", &section).await;
        fails(repair(&*as_root, &at("/a.html", PAGE)).await, "Refused", "a generator's output");
    }
    let labelled = Folder::with(&[("a.html", "<meta content='Hugo 0.120' name=generator>OLD")]);
    fails(repair(&*labelled.open().await, &at("/a.html", "OLD")).await, "Refused", "made by Hugo");
    let unknown = Folder::with(&[("text/a.adoc", "OLD words"), ("made/a.html", PAGE)]);
    fails(repair(&*unknown.open().await, &at("/a.html", PAGE)).await, "Refused", "made/a.html, text/a.adoc");
    unknown.put("made/.buildinfo", "");
    fails(repair(&*unknown.open().await, &at("/a.html", PAGE)).await, "Refused", "a.adoc is neither Markdown nor HTML");
    let manual = Folder::with(&[("package.json", "{}"), ("build/a.md", "OLD")]);
    repair(&*manual.open().await, &at("/build/a/", "OLD")).await.unwrap();
}

#[tokio::test]
async fn a_hand_written_folder_named_public_is_repaired() {
    let folder = Folder::with(&[("public/a.html", "OLD"), ("package.json", "{}"), ("config.toml", "port = 80")]);
    for root in ["site", "site/public"] {
        folder.put("public/a.html", "OLD");
        let cms =
            open(folder.0.path(), "https://example.com", &format!("[cms]\nkind = 'files'\nroot = '{root}'")).await;
        repair(&*cms, &at("/a.html", "OLD")).await.unwrap();
        assert_eq!(fs::read_to_string(folder.path("public/a.html")).unwrap(), "NEW");
    }
}

#[tokio::test]
async fn a_file_outside_the_sites_sources_is_left_alone() {
    let folder = Folder::with(&[("mkdocs.yml", ""), ("README.md", "OLD"), ("notes.md", "OLD"), ("docs/a.md", "OLD")]);
    symlink("../README.md", folder.path("docs/index.md")).unwrap();
    for root in ["site", "site/docs"] {
        let cms =
            open(folder.0.path(), "https://example.com", &format!("[cms]\nkind = 'files'\nroot = '{root}'")).await;
        fails(cms.locate(&at("/", "OLD")).await, "Refused", "the site's sources");
        let config = Config::load(&folder.0.path().join("sitemend.toml"), None).unwrap();
        let check = |name| sitemend_stores::files::ensure_repairable(&folder.path(name), &config);
        for name in ["README.md", "notes.md", "docs/index.md", "docs/../notes.md"] {
            fails(check(name), "Refused", "the site's sources");
        }
        check("docs/a.md").unwrap();
    }
}

#[tokio::test]
async fn a_file_that_is_dated_by_its_birth_time_is_held() {
    let folder = Folder::with(&[
        ("package.json", r#"{ "devDependencies": { "@11ty/eleventy": "3" } }"#),
        ("undated.md", "OLD"),
        ("created.md", "---\ndate: Created\n---\nOLD"),
        ("dated.md", "---\ndate: 2020-01-02\n---\nOLD"),
        ("2020-01-02-named.md", "OLD"),
        ("posts/posts.json", r#"{ "date": "git Created" }"#),
        ("posts/a.md", "OLD"),
    ]);
    let cms = folder.open().await;
    for path in ["/undated/", "/created/"] {
        fails(repair(&*cms, &at(path, "OLD")).await, "Refused", "Give it a `date`");
    }
    for path in ["/dated/", "/named/", "/posts/a/"] {
        repair(&*cms, &at(path, "OLD")).await.unwrap();
    }
    let set = cms.read(&DocumentId::Files(vec!["site/undated.md".into()])).await.unwrap();
    let changed = [("site/undated.md".into(), Some(folder.stored("undated").0.replace("OLD", "NEW")))].into();
    fails(cms.write_files(&set, &changed, "").await, "Refused", "Give it a `date`");

    fs::remove_file(folder.path("package.json")).unwrap();
    cms.locate(&at("/undated/", "OLD")).await.unwrap();
    let section = "[cms]\nkind = 'files'\nroot = 'site'\nbuild = ['npx', '@11ty/eleventy']";
    let by_command = open(folder.0.path(), "https://example.com", section).await;
    fails(by_command.locate(&at("/undated/", "OLD")).await, "Refused", "Eleventy");
}

#[tokio::test]
async fn a_file_anywhere_in_the_project_owns_an_address_with_its_name() {
    let folder = Folder::with(&[
        ("hugo.toml", ""),
        ("content/guide/intro.md", ""),
        ("content/soon/plans.md", "---\ndraft: true\n---"),
        ("static/files/Price List.pdf", ""),
        ("static/tool/index.html", ""),
        ("themes/plain/static/logo.svg", ""),
        ("public/deleted/index.html", ""),
        ("../elsewhere/unused", ""),
    ]);
    // The config need not be in the project.
    let section = "[cms]\nkind = 'files'\nroot = '../site/content'";
    let cms = open(&folder.path("../elsewhere"), "https://example.com", section).await;
    let claim = async |path| cms.claim_on(&at(path, "").url).await;
    for path in ["/files/Price%20List.pdf", "/tool/", "/logo.svg", "/guide/setup/intro.md", "/soon/", "/soon/page/2/"] {
        assert!(matches!(claim(path).await.unwrap(), AddressClaim::Owned(_)), "{path}");
    }
    for path in ["/tags/only-on-a-draft/", "/index.xml"] {
        fails(claim(path).await, "Refused", "the build makes");
    }
    for path in ["/deleted/", "/files/other.pdf", "/guide/outro.md"] {
        assert_eq!(claim(path).await.unwrap(), AddressClaim::Nobody, "{path}");
    }
}
