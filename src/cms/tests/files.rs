use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use super::*;
use crate::cms::DocumentId;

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
impl Store for Folder {
    async fn open(&self) -> Box<dyn Cms> {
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
        ("script.mdx", "OLD {props.name}"),
        ("template.njk", "OLD"),
        ("posts/rust.md", "Words of a post"),
    ]);
    let cms = folder.open().await;
    for (path, shown, words) in [
        ("/about/", "OLD", "about.md, about/index.md"),
        ("/broken/", "OLD", "front matter"),
        ("/script/", "OLD", "MDX"),
        ("/template/", "OLD", "neither Markdown nor HTML"),
        ("/tags/rust/", "Words of a post", "no published source"),
        ("/2020/rust/", "Something else entirely", "no published source"),
    ] {
        fails(cms.locate(&at(path, shown)).await, "Refused", words);
    }
    fails(cms.read(&DocumentId("../sitemend.toml".into())).await, "Refused", "not a file below");
}

#[tokio::test]
async fn a_whole_project_can_be_the_root() {
    for (marker, source, built, path) in [
        ("_config.yml", "_posts/2020-01-02-a.md", "_site/news/2020/01/02/a.html", "/news/2020/01/02/a.html"),
        (".eleventy.js", "src/notes/a.md", "_site/notes/a/index.html", "/notes/a/"),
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
        assert_eq!(folder.open().await.locate(&at(path, "Menu. Its own words")).await.unwrap().0, source);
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
        assert_eq!(cms.locate(&page).await.ok().map(|id| id.0), source, "{path}");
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
    assert_eq!(claim("/old/").await, Claim::Moved(at("/posts/new/", "").url));
    assert_eq!(claim("/2031/01/soon.html").await, Claim::Owned("the draft _drafts/soon.md".into()));
    for path in ["/shared/", "/report.pdf", "/posts/new.md"] {
        assert!(matches!(claim(path).await, Claim::Owned(_)), "{path}");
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
