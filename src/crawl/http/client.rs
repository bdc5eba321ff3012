//! The HTTP client that everything in sitemend starts from.

use anyhow::{Context, Result, bail};
use reqwest::header::HeaderValue;
use reqwest::{Certificate, ClientBuilder, redirect};
use sitemend_base::error::UserError;
use sitemend_base::utf8::decode_strict;
use sitemend_config::Config;

use crate::http::proxy::Proxies;

const USER_AGENT: &str = concat!("Mozilla/5.0 (compatible; sitemend/", env!("CARGO_PKG_VERSION"), ")");
const MAX_CA_BYTES: u64 = 8 << 20;
const MAX_HEADERS: usize = 1_000;
const MAX_HEADER_BYTES: u32 = 400 << 10;

/// Starts a client with the config's proxy, certificate authorities, user agent and time-out. It follows no redirect
/// and carries no credential: reqwest's own policy would send custom headers on to other hosts.
pub async fn builder(config: &Config) -> Result<ClientBuilder> {
    with_proxies(config, &Proxies::read(config).await?)
}

pub(super) fn with_proxies(config: &Config, proxies: &Proxies) -> Result<ClientBuilder> {
    let agent = HeaderValue::from_str(config.crawl.user_agent.as_deref().unwrap_or(USER_AGENT))
        .context("`crawl.user-agent` holds a character that no header can carry")?;
    let builder = reqwest::Client::builder()
        .user_agent(agent)
        .redirect(redirect::Policy::none())
        .timeout(config.crawl.timeout.0)
        // As lenient as a browser: a link that works for readers must work here.
        .http1_title_case_headers()
        .http1_allow_obsolete_multiline_headers_in_responses(true)
        .http1_allow_spaces_after_header_name_in_responses(true)
        .http1_ignore_invalid_headers_in_responses(true)
        .http1_max_headers(MAX_HEADERS)
        .http2_max_header_list_size(MAX_HEADER_BYTES)
        .tls_certs_merge(read_ca_certificates(config)?);
    Ok(proxies.install(builder))
}

fn read_ca_certificates(config: &Config) -> Result<Vec<Certificate>> {
    let Some(path) = &config.crawl.ca_file else { return Ok(Vec::new()) };
    let path = config.path(path);
    let unreadable = || format!("cannot read `crawl.ca-file` at {}", path.display());
    if std::fs::metadata(&path).with_context(unreadable)?.len() > MAX_CA_BYTES {
        let cause = format!("{} is larger than {} MB", path.display(), MAX_CA_BYTES >> 20);
        bail!(UserError::new(cause, "Name a PEM file of certificates."));
    }
    let bytes = std::fs::read(&path).with_context(unreadable)?;
    let (problem, help) = match decode_strict(&bytes).map(|text| Certificate::from_pem_bundle(text.as_bytes())) {
        Ok(Ok(certificates)) if !certificates.is_empty() => return Ok(certificates),
        // A binary certificate starts with the tag of a sequence.
        Err(_) if bytes[0] != 0x30 => ("is not UTF-8", "Save the file as UTF-8."),
        _ => ("holds no PEM certificate", "Convert a binary one with `openssl x509 -inform der -in FILE`."),
    };
    bail!(UserError::new(format!("{} {problem}", path.display()), help))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal_of(bytes: &[u8]) -> String {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        let mut config = Config::default();
        config.crawl.ca_file = Some(file.path().into());
        read_ca_certificates(&config).unwrap_err().to_string().replace(file.path().to_str().unwrap(), "FILE")
    }

    #[test]
    fn a_pem_file_in_another_encoding_is_refused() {
        assert_eq!(refusal_of(b"\xff\xfe-\0-\0"), "FILE is not UTF-8\nSave the file as UTF-8.");
    }

    #[test]
    fn a_binary_certificate_is_refused_with_how_to_convert_it() {
        assert!(refusal_of(b"\x30\x82\x03\xff").contains("openssl x509"));
    }
}
