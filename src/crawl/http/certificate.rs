//! Remembers when the certificate that the site presented expires.

use std::sync::{Arc, Mutex};

use jiff::Timestamp;
use reqwest::Response;
use reqwest::tls::TlsInfo;
use sitemend_base::locked;
use url::{Origin, Url};

#[derive(Clone)]
pub(crate) struct SiteCertificate {
    site: Origin,
    expires: Arc<Mutex<Option<Timestamp>>>,
}

impl SiteCertificate {
    pub(super) fn new(site: &Url) -> Self {
        Self { site: site.origin(), expires: Arc::default() }
    }

    /// Reads the certificate of the connection that robots.txt came over. Every crawl asks for that file, and only once.
    pub(super) fn observe(&self, response: &Response) {
        let url = response.url();
        if url.path() == "/robots.txt" && url.scheme() == "https" && url.origin() == self.site {
            let der = response.extensions().get::<TlsInfo>().and_then(TlsInfo::peer_certificate);
            *locked(&self.expires) = der.and_then(expiry_of);
        }
    }

    pub(crate) fn expires(&self) -> Option<Timestamp> {
        *locked(&self.expires)
    }
}

fn expiry_of(der: &[u8]) -> Option<Timestamp> {
    let (_, certificate) = x509_parser::parse_x509_certificate(der).ok()?;
    // A certificate that never expires names the last second of the year 9999, which is out of range.
    Some(Timestamp::from_second(certificate.validity().not_after.timestamp()).unwrap_or(Timestamp::MAX))
}
