//! Addresses that do something when requested: end a session, fill a cart, delete, or bill an advertiser.

use url::Url;

const SESSION_ENDS: &[&str] = &["logout", "logoff", "signout", "signoff", "unsubscribe"];
const CART_CHANGES: &[&str] =
    &["addtocart", "addtobasket", "addtowishlist", "removeitem", "removefromcart", "emptycart"];
const CARTS: &[&str] = &["cart", "basket", "wishlist"];
const CART_VERBS: &[&str] = &["add", "change", "clear", "empty", "update"];
const DELETIONS: &[&str] = &["delete", "destroy", "remove", "trash"];
/// Parameters that name an action, and those that only an action needs.
const ACTION_KEYS: &[&str] = &["action", "act", "cmd", "do", "mode", "op", "task"];
const TOKEN_KEYS: &[&str] = &["wpnonce", "csrftoken", "sesskey"];
const AD_CLICK_HOSTS: &[&str] = &["doubleclick.net", "googleadservices.com", "googlesyndication.com"];

pub fn acts(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    let is_under = |domain: &&str| host.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
    AD_CLICK_HOSTS.iter().any(is_under)
        || path_acts(url)
        || url.query_pairs().any(|(key, value)| pair_acts(&key, &value))
}

fn path_acts(url: &Url) -> bool {
    let mut segments = url.path().rsplit('/').filter(|segment| !segment.is_empty());
    let (last, before) = (segments.next().unwrap_or_default(), segments.next().unwrap_or_default());
    // `logout.php` acts. `logout.html` and `logout.svg` are files about it.
    let last = match last.rsplit_once('.') {
        Some((stem, "php" | "asp" | "aspx" | "jsp" | "do" | "action" | "cgi" | "cfm")) => stem,
        Some(_) => return false,
        None => last,
    };
    let has_digit = |segment: &str| segment.contains(|c: char| c.is_ascii_digit());
    let is_cart_verb = |cart, verb| is_one_of(cart, CARTS) && is_one_of(verb, CART_VERBS);
    is_action(last)
        || is_cart_verb(before, last)
        || is_one_of(last, DELETIONS) && (url.query().is_some() || before.parse::<u64>().is_ok())
        || has_digit(last)
            && (is_action(before)
                || is_one_of(before, DELETIONS)
                || is_cart_verb(segments.next().unwrap_or_default(), before))
}

fn pair_acts(key: &str, value: &str) -> bool {
    is_action(key)
        || is_one_of(key, TOKEN_KEYS)
        || is_one_of(key, DELETIONS)
        || is_one_of(key, ACTION_KEYS) && (is_action(value) || is_one_of(value, DELETIONS) || value == "add")
}

fn is_action(word: &str) -> bool {
    is_one_of(word, SESSION_ENDS) || is_one_of(word, CART_CHANGES) || is_one_of(word, &["customerlogout"])
}

/// `Sign_Out`, `sign-out` and `signout` are one word.
fn is_one_of(word: &str, words: &[&str]) -> bool {
    let plain = || word.bytes().filter(|byte| !b"-_".contains(byte)).map(|byte| byte.to_ascii_lowercase());
    words.iter().any(|known| plain().eq(known.bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_action_is_told_from_a_page_about_one() {
        let acts = |path| acts(&Url::parse("https://example.com").unwrap().join(path).unwrap());
        let actions = "/logout /users/sign_out /Account/LogOff/ /logout.php /wp-login.php?action=logout /?add-to-cart=7 \
            /cart/add?id=1 /cart/add/7 /posts/7/delete /x?_wpnonce=a1 /unsubscribe/a81f /my-account/customer-logout/ \
            //ad.doubleclick.net/clk";
        for path in actions.split(' ') {
            assert!(acts(path), "{path}");
        }
        let pages = "/blog/how-to-logout /api/logout.html /icons/logout.svg /cart /cartography/add /sql/delete \
            /v2/delete /search?q=logout /logout/overview /w?action=history //notdoubleclick.net/";
        for path in pages.split(' ') {
            assert!(!acts(path), "{path}");
        }
    }
}
