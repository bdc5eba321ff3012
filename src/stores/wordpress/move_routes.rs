//! Requests to the plugin's routes for moved addresses.
//!
//! # What the plugin knows of a dead address
//!
//! | evidence | is proof if | is otherwise |
//! | --- | --- | --- |
//! | The plugin recorded the old address. | always | |
//! | The link has a `data-type` and a `data-id`, or is a navigation link with an id. | the old slug fits that page's title, its slug or an earlier slug | the last candidate |
//! | An image has `wp-image-N`, or a file, cover or other media block has an id. | that media file has the same name, apart from its size | the last candidate, if it is the same kind of file |
//! | A post has or had the slug. | the address names the post's date, or the slug was its own in the same folder | a candidate |
//! | The post's GUID is the old address, as it is for most imported and old posts. | the GUID has the site's host | a candidate |
//! | Redirection has a plain rule for the address, and does not serve it. | every rule on the way is on and permanent, and they end on the site | a candidate |
//! | The title of a page or a term in the same folder gives the old slug. | never | a candidate |
//! | The media library has a file of that name in another folder. | never, as it may be another edition | a candidate |
//!
//! An id alone proves nothing, because it may have come from another site, or have stayed when someone edited the
//! address. Proofs become candidates if they name different pages, or if a link to the same address has the id of
//! another page.
//!
//! WordPress offers nothing for an address that a draft, a scheduled, a private or a trashed post has. It offers only
//! public pages, and nothing for the addresses of another site of the network. A rule in Redirection that leads to the
//! front page or to a folder above is not taken for a move, and rules with a regular expression or a condition are not
//! read.
//!
//! # The redirects that it serves
//!
//! | the plugin redirects | from |
//! | --- | --- |
//! | a page, a post or a term whose slug, parent or date has changed, and all that is below it | the moment that it is saved |
//! | a move that a repair has followed, whether it was proven or accepted | the run that writes the last link which waits for a repair |
//! | any other proven move, such as that of a page with no links to it | the next `heal` that names no bug, and only in `heal` mode |
//!
//! A redirect is served only in place of a 404, and before WordPress guesses at a similar slug. It keeps the visitor's
//! query, and endings such as `/page/2/` and `/feed/`, but `/2/` only for a post with that many parts. It follows its
//! page through later renames, and rests while that page is not public. Publishing something at the old address removes
//! the redirect.
//!
//! The status is 301. It is 302 while a draft, a scheduled or a private post is to have the old address, and while the
//! page's parent is in the trash, so that no link is changed yet. A redirect rests while plain rules in Redirection
//! lead back to its old address.
//!
//! Where Redirection is active, each redirect becomes a rule in its first WordPress group, with the title
//! `sitemend: renamed` or `sitemend: moved`. The rule matches "URL and WordPress page type", so it cannot hide a page
//! that later gets the address. Redirection counts and logs its hits. If you edit the rule, switch it off or delete it,
//! that holds. An edited rule is yours: where the plugin would remove it, also on `undo`, it only loses its title. A
//! rule of your own that matches the URL, such as a 410, comes first.
//!
//! The plugin serves these by itself: the redirects from before Redirection was active, those of a post that was
//! renamed while it was not published, all but the first 100 of one rename, and those for which Redirection had a rule
//! already.
//!
//! Each redirect is one row of the site's options table, which is not autoloaded. Its name starts with
//! `sitemend_renamed_` or `sitemend_sent_`. An Author's rename redirects only the address that their own post had.

use async_trait::async_trait;
use serde_json::{Value, json};
use sitemend_evidence::moves::StoreLead;
use sitemend_page::name_of;

use super::client::WordPressClient;
use crate::api_client::ApiResponse;
use crate::move_keeper::{LinkedAddress, MoveKeeper, RefusedRedirect, ServedRedirect};
use crate::{StoreError, StoreResult};

const LEADS: &str = "/sitemend/v1/leads";
const REDIRECTS: &str = "/sitemend/v1/redirects";
/// The plugin takes so many links, ids of one link and changes at once.
const MAX_LINKS: usize = 25;
const MAX_IDS: usize = 5;
const MAX_CHANGES: usize = 100;
/// Escaping at most triples these, and servers take a request line of 8 KB.
const MAX_LINK_BYTES: usize = 2000;
/// A list of redirects is read for so many pages of 1,000.
const MAX_PAGES: usize = 1000;

#[async_trait]
impl MoveKeeper for WordPressClient {
    async fn leads(&self, dead: &[LinkedAddress]) -> StoreResult<Vec<Vec<StoreLead>>> {
        let links: Vec<String> = dead.iter().map(describe).collect();
        let mut leads = vec![Vec::new(); links.len()];
        for batch in batches(&links) {
            let query: Vec<(&str, &str)> = batch.iter().map(|index| ("links[]", links[*index].as_str())).collect();
            let answers: Vec<Vec<Value>> = check_error_code(self.get(LEADS, &query).await?)?.parse_at("")?;
            if answers.len() != batch.len() {
                return Err(StoreError::unavailable("WordPress answered for other links than it was asked about"));
            }
            for (index, found) in batch.into_iter().zip(answers) {
                // Another plugin may have made a permalink that is no address.
                leads[index] = found.into_iter().filter_map(|lead| serde_json::from_value(lead).ok()).collect();
            }
        }
        Ok(leads)
    }

    async fn redirects(&self) -> StoreResult<Vec<ServedRedirect>> {
        let (mut redirects, mut after) = (Vec::new(), String::new());
        for _ in 0..MAX_PAGES {
            let page = check_error_code(self.get(REDIRECTS, &[("after", after.as_str())]).await?)?;
            redirects.extend(page.parse_at::<Vec<ServedRedirect>>("/redirects")?);
            match page.parse_at::<Option<String>>("/next")? {
                Some(next) => after = next,
                None => return Ok(redirects),
            }
        }
        Err(StoreError::unavailable("WordPress's list of redirects does not end"))
    }

    async fn remove_redirects(&self, from: &[String]) -> StoreResult<()> {
        for batch in from.chunks(MAX_CHANGES) {
            change(self, json!({ "remove": batch })).await?;
        }
        Ok(())
    }

    async fn add_redirects(&self, redirects: &[ServedRedirect]) -> StoreResult<Vec<RefusedRedirect>> {
        let mut refused = Vec::new();
        for batch in redirects.chunks(MAX_CHANGES) {
            refused.extend(change(self, json!({ "add": batch })).await?);
        }
        Ok(refused)
    }
}

async fn change(client: &WordPressClient, changes: Value) -> StoreResult<Vec<RefusedRedirect>> {
    check_error_code(client.post(REDIRECTS, &changes).await?)?.parse_at("/refused")
}

/// Spells a link as the plugin takes it, such as `/old/ page:12`.
fn describe(link: &LinkedAddress) -> String {
    link.ids.iter().take(MAX_IDS).fold(name_of(&link.address).to_owned(), |text, id| format!("{text} {id}"))
}

/// Groups the links' positions into requests. A link that is too long for any is left out.
fn batches(links: &[String]) -> Vec<Vec<usize>> {
    let (mut batches, mut bytes) = (Vec::<Vec<usize>>::new(), 0);
    for (index, link) in links.iter().enumerate().filter(|(_, link)| link.len() <= MAX_LINK_BYTES) {
        bytes += link.len();
        match batches.last_mut() {
            Some(batch) if batch.len() < MAX_LINKS && bytes <= MAX_LINK_BYTES => batch.push(index),
            _ => {
                batches.push(vec![index]);
                bytes = link.len();
            }
        }
    }
    batches
}

fn check_error_code(response: ApiResponse) -> StoreResult<ApiResponse> {
    Err(match response.text_at("/code").as_str() {
        "sitemend_database" => StoreError::unavailable(format!("WordPress says that {}", response.text_at("/message"))),
        "rest_forbidden" => StoreError::refused("the WordPress user may not edit everyone's posts and pages")
            .help("Give that user the Editor role."),
        "rest_no_route" => StoreError::setup("the sitemend plugin is not installed, or is older than this program")
            .help("Install the one that `sitemend wordpress-plugin` prints."),
        _ => return Ok(response),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_is_bounded_in_links_and_in_bytes() {
        let sizes = |links: &[String]| Vec::from_iter(batches(links).iter().map(Vec::len));
        assert_eq!(sizes(&vec!["/a/".to_owned(); 60]), [25, 25, 10]);
        assert_eq!(batches(&[900, 900, 2001, 900, 5].map(|bytes| "a".repeat(bytes))), [[0, 1], [3, 4]]);
    }
}
