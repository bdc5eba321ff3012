//! Tells an address that may let its holder in, which a public archive must never be told.

use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::Regex;
use sitemend_page::name_of;
use url::Url;

static SECRET_PARAMETER: LazyLock<Regex> = LazyLock::new(|| {
    let anywhere = "token|secret|passw|session|sessid|signature|credential|nonce|invite";
    let at_the_end = "key|auth|code|sig|sid|pwd|pass|jwt|hash|hmac|otp|ticket";
    Regex::new(&format!("(?i)[?&;][^=&]*(({anywhere})[^=&]*|{at_the_end})=")).unwrap()
});
/// Matches a UUID, or a run of characters that is too long for a word.
static LONG_ID: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}|[[:alnum:]_-]{20,}").unwrap());

/// Whether the address has a login, a parameter that is named like a secret, or a long random part.
pub(super) fn may_hold_secret(url: &Url) -> bool {
    let name = percent_decode_str(name_of(url)).decode_utf8_lossy();
    !url.username().is_empty()
        || url.password().is_some()
        || SECRET_PARAMETER.is_match(&name)
        || LONG_ID.find_iter(&name).any(|id| is_random(id.as_str()))
}

/// Whether letters, capitals and digits alternate more often than in a title.
fn is_random(text: &str) -> bool {
    let alternates = |pair: &&[u8]| {
        pair.iter().all(u8::is_ascii_alphanumeric)
            && (pair[0].is_ascii_digit() != pair[1].is_ascii_digit()
                || pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase())
    };
    let changes = text.as_bytes().windows(2).filter(alternates).count();
    changes >= 4 && 6 * changes >= text.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_secret(address: &str) -> bool {
        may_hold_secret(&Url::parse("https://a.example/").unwrap().join(address).unwrap())
    }

    #[test]
    fn a_login_a_token_and_a_random_id_are_secrets() {
        let secret = "//ann:REDACTED@a.example/ //key@a.example/ /a?access_token=1 /a?b=1&X-Amz-Signature=2 /a?api_key=1 \
            /a;jsessionid=1 /go?to=/b%3Ftoken%3D1 /d/1BxiMVs0XRA5nFMdKvBdBZjgmUUqptlbs74OgvE2upms/edit \
            /share/123e4567-e89b-12d3-a456-426614174000";
        for address in secret.split(' ') {
            assert!(is_secret(address), "{address}");
        }
    }

    #[test]
    fn an_ordinary_article_is_none() {
        let plain = "/2019/03/how-to-splice-a-rope-in-10-steps /wiki/List_of_Sailing_Boat_Types /a?id=12&author=ann \
            /api/AbstractRequestHandlerFactory.html /a?keyword=rope";
        for address in plain.split(' ') {
            assert!(!is_secret(address), "{address}");
        }
    }
}
