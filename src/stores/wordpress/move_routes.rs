//! Requests to the plugin's routes for moved addresses.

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
