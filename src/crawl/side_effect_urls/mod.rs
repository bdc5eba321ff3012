//! Addresses that do something when requested: end a session, fill a cart, cancel, delete, or bill an advertiser.
//!
//! For a stranger only the sure signs count, since manuals have pages such as `/sql/delete`. For a user who is logged
//! in, a request can destroy something, so every address that reads like a command is left alone.
//!
//! These are never requested:
//!
//! - addresses that act: they log out, unsubscribe, add to a cart, cancel or delete something that they name by an id
//!   or a query, or carry a nonce or a CSRF token. A sitemap entry overrides this;
//! - links with `rel="sponsored"`, `data-confirm` or a `data-method` other than GET, and ad clicks;
//! - scripts and pixels of analytics services, and Cloudflare's `/cdn-cgi/l/`.
//!
//! The words are known in English, Spanish, German, Japanese, French, Portuguese, Russian, Italian, Dutch, Polish,
//! Turkish and Chinese.
//!
//! With a login journey, `cookies`, `basic-auth` or an `Authorization` header, the crawl also leaves alone each link on
//! the site that has a `token` parameter, or whose address or text reads like an order: `/salir`, `/account/cancel`,
//! `/logout.html`, `/delete/my-post`, `/?q=user/logout`, "Cancel my subscription". A title such as
//! `/blog/cancel-culture` is read as usual.

mod words;

use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::Regex;
use rustc_hash::FxHashSet;
use sitemend_base::address::is_within_domain;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;
use url::Url;

const CART_CHANGES: &str = "addtocart addtobasket addtowishlist removeitem removefromcart emptycart";
const CARTS: &[&str] = &["cart", "basket", "wishlist"];
const CART_VERBS: &[&str] = &["add", "change", "clear", "empty", "update"];
/// Parameters that name an action.
const ACTION_KEYS: &[&str] =
    &["action", "act", "cmd", "do", "mode", "op", "task", "method", "aktion", "accion", "acao"];
/// Parameters that name a page or a route, where one script serves the whole site.
const ROUTE_KEYS: &[&str] = &["a", "r", "route", "page", "view", "controller", "title"];
/// A file with one of these endings is a program. `logout.svg` is only about logging out.
const SCRIPT_ENDINGS: &[&str] = &["php", "asp", "aspx", "ashx", "jsp", "do", "action", "cgi", "cfm"];
/// `logout.html` is a manual's page more often than not, but some frameworks end every route so.
const PAGE_ENDINGS: &[&str] = &["html", "htm", "xhtml", "jsf", "json"];
/// Parameters that only an action needs, besides those with `nonce`, `csrf` or `xsrf` in their names.
const TOKEN_KEYS: &[&str] = &[
    "authenticitytoken",
    "formhash",
    "formkey",
    "formtoken",
    "logouthash",
    "requesttoken",
    "requestverificationtoken",
    "sectok",
    "securitytoken",
    "sesskey",
    "xftoken",
];
const AD_CLICK_HOSTS: &[&str] = &["doubleclick.net", "googleadservices.com", "googlesyndication.com"];
/// A longer text is a title or a sentence, and not a command.
const MAX_PHRASE_BYTES: usize = 120;

static ALWAYS_ACTIONS: LazyLock<FxHashSet<String>> = LazyLock::new(|| set_of(&[words::LOGGING_OUT, CART_CHANGES]));
static DESTRUCTIVE: LazyLock<FxHashSet<String>> = LazyLock::new(|| set_of(&[words::CANCELLING, words::DELETING]));

/// Whether requesting the address could act, whoever asks.
pub(crate) fn has_side_effect(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    AD_CLICK_HOSTS.iter().any(|domain| is_within_domain(host, domain))
        || path_has_side_effect(url)
        || url.query_pairs().any(|(key, value)| parameter_has_side_effect(&key, &value))
}

/// Whether it could act for a user who is logged in, beyond what [`has_side_effect`] knows.
pub(crate) fn has_side_effect_when_logged_in(url: &Url) -> bool {
    let is_destructive_parameter = |key: &str, value: &str| {
        let key = normalize_word(key);
        let names_route = ACTION_KEYS.contains(&&*key) || ROUTE_KEYS.contains(&&*key) || value.contains('/');
        key == "token"
            || DESTRUCTIVE_PHRASE.is_match(&key)
            || ALWAYS_ACTIONS.contains(&normalize_word(value))
            || names_route && path_is_destructive(value)
            // Joomla writes `user.logout`.
            || names_route && !value.contains('/') && path_is_destructive(&value.replace('.', "/"))
    };
    path_is_destructive(url.path()) || url.query_pairs().any(|(key, value)| is_destructive_parameter(&key, &value))
}

fn path_is_destructive(path: &str) -> bool {
    let Some([last, before, _]) = last_segments(path, &[SCRIPT_ENDINGS, PAGE_ENDINGS]) else { return false };
    // Any name may follow a verb that destroys. After one such as "close", only an id or a word such as "confirm" counts.
    DESTRUCTIVE_PHRASE.is_match(&last)
        || DESTRUCTIVE.contains(&before)
        || ALWAYS_ACTIONS.contains(&before)
        || (has_digit(&last) || OBJECT.is_match(&last)) && DESTRUCTIVE_PHRASE.is_match(&before)
}

/// Whether a link's text, such as "Cancel my subscription", tells the site to leave, cancel or delete.
pub fn is_destructive_label(label: &str) -> bool {
    DESTRUCTIVE_PHRASE.is_match(&normalize_word(label))
}

/// Matches a verb with nothing around it but what it acts on, and so not `cancel-culture`.
static DESTRUCTIVE_PHRASE: LazyLock<Regex> = LazyLock::new(|| {
    let verbs = any_of(&[words::LOGGING_OUT, words::LEAVING, words::CANCELLING, words::DELETING]);
    let object = any_of(&[words::ACCOUNTS, words::OBJECTS]);
    Regex::new(&format!("^(?:{object})*(?:{verbs})(?:{object}|[0-9])*$")).unwrap()
});
static OBJECT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(&format!("^(?:{})+$", any_of(&[words::ACCOUNTS, words::OBJECTS]))).unwrap());

/// Returns the path's last three segments, normalized, the last one first. A file without one of `endings` has none.
fn last_segments(path: &str, endings: &[&[&str]]) -> Option<[String; 3]> {
    // Java adds `;jsessionid=…` to a segment.
    let segments = path.rsplit('/').filter_map(|segment| segment.split(';').next());
    let mut segments = segments.filter(|segment| !segment.is_empty());
    let last = segments.next().unwrap_or_default();
    let last = match last.rsplit_once('.') {
        Some((stem, ending)) if endings.iter().any(|list| list.contains(&ending)) => stem,
        Some(_) => return None,
        None => last,
    };
    let last = last.strip_prefix("Special:").unwrap_or(last);
    let last_three = [last, segments.next().unwrap_or_default(), segments.next().unwrap_or_default()];
    Some(last_three.map(|segment| normalize_word(&percent_decode_str(segment).decode_utf8_lossy())))
}

fn path_has_side_effect(url: &Url) -> bool {
    let Some([last, before, earlier]) = last_segments(url.path(), &[SCRIPT_ENDINGS]) else { return false };
    let is_cart_verb = |cart: &str, verb: &str| CARTS.contains(&cart) && CART_VERBS.contains(&verb);
    ALWAYS_ACTIONS.contains(&last)
        || is_cart_verb(&before, &last)
        || DESTRUCTIVE.contains(&last) && (url.query().is_some() || before.parse::<u64>().is_ok())
        || has_digit(&last)
            && (ALWAYS_ACTIONS.contains(&before) || DESTRUCTIVE.contains(&before) || is_cart_verb(&earlier, &before))
}

fn parameter_has_side_effect(key: &str, value: &str) -> bool {
    let is_verb = |word: &String| ALWAYS_ACTIONS.contains(word) || DESTRUCTIVE.contains(word);
    let name = normalize_word(key);
    // The French and the Dutch advertise in an "annonce".
    let is_nonce = name.contains("nonce") && !name.contains("annonce");
    is_verb(&name)
        || is_nonce
        || name.contains("csrf")
        || name.contains("xsrf")
        || key == "_token"
        || TOKEN_KEYS.contains(&&*name)
        || ACTION_KEYS.contains(&&*name) && (is_verb(&normalize_word(value)) || value == "add")
}

fn has_digit(word: &str) -> bool {
    word.contains(|c: char| c.is_ascii_digit())
}

/// Makes one word of `Sign_Out`, `sign-out` and `signout`, and of `déconnexion` and `deconnexion`.
fn normalize_word(text: &str) -> String {
    if text.is_ascii() {
        return text.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect();
    }
    let text = &text[..text.floor_char_boundary(MAX_PHRASE_BYTES)];
    let letters = text.nfkd().filter(|c| c.is_alphanumeric() && !is_combining_mark(*c)).flat_map(char::to_lowercase);
    // These have no accent to take off.
    let latin = |c| match c {
        'ı' => 'i',
        'ł' => 'l',
        c => c,
    };
    letters.map(latin).collect()
}

fn set_of(lists: &[&str]) -> FxHashSet<String> {
    lists.iter().flat_map(|list| list.split_whitespace()).map(normalize_word).collect()
}

fn any_of(lists: &[&str]) -> String {
    set_of(lists).into_iter().collect::<Vec<_>>().join("|")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Lists the addresses for which `test` does not give `expected`.
    fn exceptions(paths: &str, test: fn(&Url) -> bool, expected: bool) -> Vec<&str> {
        let site = Url::parse("https://example.com").unwrap();
        paths.split_whitespace().filter(|path| test(&site.join(path).unwrap()) != expected).collect()
    }

    #[test]
    fn an_action_is_told_from_a_page_about_one() {
        let actions = "/logout /users/sign_out /Account/LogOff/ /logout.php /wp-login.php?action=logout /?add-to-cart=7 \
            /cart/add?id=1 /cart/add/7 /posts/7/delete /x?_wpnonce=a1 /unsubscribe/a81f /my-account/customer-logout/ \
            //ad.doubleclick.net/clk /orders/7/annuler /x?do=usun";
        assert_eq!(exceptions(actions, has_side_effect, true), [""; 0]);
        let pages = "/blog/how-to-logout /api/logout.html /icons/logout.svg /cart /cartography/add /sql/delete \
            /v2/delete /search?q=logout /logout/overview /w?action=history //notdoubleclick.net/ /api/account/cancel \
            /users/delete /v1/orders/cancel /salir /list?annonce=7 /a.png?token=1";
        assert_eq!(exceptions(pages, has_side_effect, false), [""; 0]);
    }

    #[test]
    fn logging_out_is_known_in_the_commonest_languages() {
        let paths = "/cerrar-sesión /abmelden /ログアウト /déconnexion /se-deconnecter /terminar-sessao /выйти /disconnetti \
            /uitloggen /wyloguj-się /çıkış-yap /cikis-yap /退出登录";
        assert_eq!(exceptions(paths, has_side_effect, true), [""; 0]);
    }

    #[test]
    fn a_token_against_forgery_marks_an_action() {
        let paths = "/a?nonce=1 /a?edit_nonce=1 /a?_csrf=1 /a?csrfmiddlewaretoken=1 /a?XSRF-TOKEN=1 /a?_token=1 \
            /a?authenticity_token=1 /a?__RequestVerificationToken=1 /a?form_key=1";
        assert_eq!(exceptions(paths, has_side_effect, true), [""; 0]);
    }

    #[test]
    fn for_a_user_every_order_is_left_alone() {
        let orders = "/cancel /settings/deleteAccount /cancel-my-subscription /abo-kuendigen /konto-löschen /salir \
            /darse-de-baja /supprimer-mon-compte /excluir-conta /удалить-аккаунт /elimina-account /opzeggen /usuń-konto \
            /hesabı-sil /退会 /删除账户 /team/leave /delete/confirm /index.php?route=account/logout /flag/7?token=a \
            /account/cancel /de/konto/löschen /?q=user/logout /index.php?r=site/logout /?page=logout /?task=user.logout \
            /Logout;jsessionid=A1 /Special:UserLogout /index.php?title=Special:UserLogout /logout.html \
            /account/delete.html /delete/first-post /cart/remove/abc";
        assert_eq!(exceptions(orders, has_side_effect_when_logged_in, true), [""; 0]);
        let pages = "/ /account /blog/cancel-culture /how-to-delete /cancellation-policy /exit-polls /silver /leaves \
            /leave/policy /img/delete.png /search?q=delete /?q=node/7 /?page=2 /thumb?src=img/delete.png";
        assert_eq!(exceptions(pages, has_side_effect_when_logged_in, false), [""; 0]);
        assert!(
            is_destructive_label("Cancel my subscription")
                && is_destructive_label(" Se déconnecter ")
                && !is_destructive_label("Leave a comment")
        );
    }
}
