//! Questions about one address that do not depend on which site is being checked.

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use url::{Host, Position, Url};

const TEMPLATE_MARKS: &AsciiSet = &CONTROLS.add(b'{').add(b'}').add(b'`').add(b'[').add(b']');
/// The endings of what is downloaded or embedded, and is no page.
const FILE_ENDINGS: &str = "7z apk avi avif bmp bz2 css csv deb dmg doc docx eps epub exe flac gif gpx gz ico ics iso jar \
    jpeg jpg js json m4a mjs mov mp3 mp4 msi odp ods odt ogg otf pdf pkg png ppt pptx rar rpm rtf svg tar tgz tif tiff \
    ttf txt wav webm webp whl woff woff2 xls xlsx xz zip zst";

/// Returns the host, with its port if that is not the scheme's default. It is the same for `http` and `https`.
pub fn host_and_port(url: &Url) -> &str {
    &url[Position::BeforeHost..Position::AfterPort]
}

/// Whether the address is one that can be requested: `http` or `https`.
pub fn is_web(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
}

/// Returns the domain that someone has registered for the address's host, or the host if it is under none.
pub fn registered_domain(url: &Url) -> Option<&str> {
    url.domain().and_then(psl::domain_str).or(url.host_str())
}

/// Whether the address names this machine, by its spelling alone.
pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        Some(Host::Domain(name)) => is_within_domain(name, "localhost"),
        None => false,
    }
}

/// Whether `host` is `domain` or one of its subdomains.
pub fn is_within_domain(host: &str, domain: &str) -> bool {
    host.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

pub fn without_fragment(url: &Url) -> Url {
    let mut url = url.clone();
    url.set_fragment(None);
    url
}

/// Whether the path ends like that of an image, a download or another file that is no page.
pub fn names_a_file(url: &Url) -> bool {
    let is_known = |ending: &str| FILE_ENDINGS.split(' ').any(|known| known.eq_ignore_ascii_case(ending));
    url.path().rsplit_once('.').is_some_and(|(_, ending)| is_known(ending))
}

/// Percent-encodes what a generator or a CMS could run as a template's tag or a shortcode. An address that a server has
/// named must pass here before it is offered or written.
pub fn with_template_marks_encoded(url: &Url) -> Url {
    let encode = |part: &str| utf8_percent_encode(part, TEMPLATE_MARKS).to_string();
    let mut encoded = url.clone();
    encoded.set_path(&encode(url.path()));
    encoded.set_query(url.query().map(encode).as_deref());
    encoded.set_fragment(url.fragment().map(encode).as_deref());
    encoded
}

/// Parses the address of a server, which must have one of `schemes`. An address that has no scheme gets the first.
pub fn parse_server(text: &str, schemes: &[&str]) -> Option<Url> {
    let text = text.trim();
    let whole = if text.contains("://") { text.into() } else { format!("{}://{text}", schemes.first()?) };
    Url::parse(&whole).ok().filter(|url| url.has_host() && schemes.contains(&url.scheme()))
}
