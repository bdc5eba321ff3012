//! Requests to a WordPress REST API, and the many ways in which a login to one fails.

use reqwest::Method;
use reqwest::header::{CONTENT_TYPE, HeaderMap, LINK};
use serde_json::Value;
use sitemend_config::secrets::ReadSecret;
use sitemend_config::{Config, cms};
use sitemend_page::Page;
use tokio::sync::OnceCell;
use url::Url;

use crate::api_client::{ApiClient, ApiResponse, basic_login};
use crate::{StoreError, StoreResult};

const RELATION: &str = "https://api.w.org/";
const PASSWORD_HELP: &str =
    "Make a password under Users > Profile > Application Passwords; the login one does not work.";
const APACHE_HELP: &str = "On Apache, add `CGIPassAuth On` to .htaccess.";

pub(super) struct WordPressClient {
    api: ApiClient,
    user: String,
    login: HeaderMap,
    site: Url,
    root: OnceCell<Url>,
}

impl WordPressClient {
    pub(super) async fn open(config: &Config, settings: &cms::WordPressConfig) -> anyhow::Result<Self> {
        let password = settings.password.read(&config.folder, "cms.password").await?;
        Ok(Self {
            api: ApiClient::new(config, "WordPress").await?,
            user: settings.user.clone(),
            login: basic_login(settings.user.trim(), password.expose()),
            site: config.url().clone(),
            root: OnceCell::new_with(settings.api.clone().map(|api| api.0)),
        })
    }

    pub(super) async fn get(&self, route: &str, query: &[(&str, &str)]) -> StoreResult<ApiResponse> {
        self.send(Method::GET, self.url(route, query).await?, None).await
    }

    pub(super) async fn post(&self, route: &str, body: &Value) -> StoreResult<ApiResponse> {
        self.send(Method::POST, self.url(route, &[]).await?, Some(body)).await
    }

    /// Asks for the path and query of a page without the login, and on the site's own host whatever `page` names.
    pub(super) async fn get_as_reader(&self, page: &Url) -> StoreResult<ApiResponse> {
        let mut url = self.site.clone();
        url.set_path(page.path());
        url.set_query(page.query());
        self.api.get(url, HeaderMap::new()).await
    }

    /// Says who is logged in, and what they cannot do.
    pub(crate) async fn check_login(&self) -> StoreResult<String> {
        let me = self.get("/wp/v2/users/me", &[("context", "edit")]).await?;
        // Security plugins often close this route, to keep the users' names private.
        if matches!(me.status.as_u16(), 403 | 404) {
            self.get("/wp/v2/types", &[("context", "edit")]).await?.parse_at::<Value>("")?;
            return Ok(format!("logged in as {}", self.user));
        }
        let capabilities: Value = me.parse_at("/capabilities")?;
        let can = |what: &str| capabilities[what] == true;
        if !can("edit_published_posts") && !can("edit_published_pages") {
            return Err(StoreError::setup(format!("the WordPress user {} may not edit published posts", self.user))
                .help("Give that user the Editor role."));
        }
        let limits = [
            ("edit_others_posts", ", who may repair only their own posts"),
            ("unfiltered_html", ", and posts with embeds or scripts will be held (an editor has unfiltered_html)"),
        ];
        let limits: String = limits.iter().filter(|(what, _)| !can(what)).map(|(_, limit)| *limit).collect();
        Ok(format!("logged in as {}{limits}", self.user))
    }

    /// Reads the REST API's account of itself, which needs no login.
    pub(super) async fn index(&self) -> StoreResult<ApiResponse> {
        let url = self.url("/", &[("_fields", "authentication,url")]).await?;
        self.api.get(url, HeaderMap::new()).await
    }

    /// Whether this site, and no other on its server, answers for `address`. WordPress answers `rest_route` at
    /// any address that reaches it, with the site that has that address. The login is not sent there.
    pub(crate) async fn answers_for(&self, address: &Url) -> StoreResult<bool> {
        let mut url = self.site.clone();
        url.set_path(address.path());
        url.set_query(Some(&format!("rest_route=/&_fields=url&_={}", fastrand::u64(..))));
        let there = self.api.get(url, HeaderMap::new()).await?;
        if there.status.is_server_error() || there.status == 429 {
            return Err(there.to_error());
        }
        // Where strangers may not read the index, the answer still names its API.
        let site_of = |response: &ApiResponse| {
            let api = link_headers(response).find(|link| link.contains(RELATION)).map(String::from);
            Some(response.text_at("/url")).filter(|url| !url.is_empty()).or(api.filter(|_| !response.json.is_null()))
        };
        Ok(site_of(&there).is_some() && site_of(&there) == site_of(&self.index().await?))
    }

    async fn send(&self, method: Method, url: Url, body: Option<&Value>) -> StoreResult<ApiResponse> {
        let response = self.api.send(method, url, self.login.clone(), body).await?;
        if response.status == 401 && !response.json.is_null() {
            return Err(self.why_not_logged_in(response).await?);
        }
        if response.status == 401 && response.header("www-authenticate").is_some() {
            let cause = "the web server asks for a login of its own, in the one header that WordPress's login needs";
            return Err(StoreError::setup(cause)
                .help("Exempt the REST API from it, or let sitemend in by a header or a cookie."));
        }
        Ok(response)
    }

    /// Explains a refused login. Stock WordPress often says only "not logged in", and the plugin knows more.
    async fn why_not_logged_in(&self, first: ApiResponse) -> StoreResult<StoreError> {
        let user = &self.user;
        let offered = self.index().await.and_then(|index| index.parse_at::<Value>("/authentication"));
        if offered.is_ok_and(|offered| offered.get("application-passwords").is_none()) {
            return Ok(StoreError::setup("application passwords are switched off on this site")
                .help("WordPress offers them only over HTTPS, and security plugins can disable them."));
        }
        let mut code = first.text_at("/code");
        if code.starts_with("rest_") {
            code =
                self.api.get(self.url("/sitemend/v1/status", &[]).await?, self.login.clone()).await?.text_at("/code");
        }
        Ok(match code.as_str() {
            "incorrect_password" => {
                StoreError::setup(format!("WordPress refused the application password for {user}")).help(PASSWORD_HELP)
            }
            "invalid_username" | "invalid_email" => {
                StoreError::setup(format!("WordPress has no user {user}")).help("Correct `user` in [cms].")
            }
            "application_passwords_disabled_for_user" => {
                StoreError::setup(format!("application passwords are switched off for {user}"))
                    .help("Allow them in the site's security plugin.")
            }
            "rest_forbidden" => StoreError::setup(
                "WordPress saw no login: the web server drops the Authorization header, or nobody has an application \
                 password yet",
            )
            .help(format!("{APACHE_HELP} {PASSWORD_HELP}")),
            _ => {
                let help = format!(
                    "Check `user` in [cms]. {PASSWORD_HELP} If both are right, the web server drops the Authorization \
                     header. {APACHE_HELP}"
                );
                StoreError::setup(format!("WordPress refused the application password for {user}, or never got it"))
                    .help(help)
            }
        })
    }

    async fn url(&self, route: &str, query: &[(&str, &str)]) -> StoreResult<Url> {
        let mut url = self.root.get_or_try_init(|| self.discover()).await?.clone();
        if url.query_pairs().any(|(name, _)| name == "rest_route") {
            url.query_pairs_mut().clear().append_pair("rest_route", route);
        } else {
            url.set_path(&format!("{}{route}", url.path().trim_end_matches('/')));
        }
        // Some page caches keep REST answers, whatever the headers say.
        url.query_pairs_mut().extend_pairs(query).append_pair("_", &fastrand::u64(..).to_string());
        Ok(url)
    }

    /// Finds the API's root. The site's address may be anywhere in the install, and the install anywhere on the host.
    async fn discover(&self) -> StoreResult<Url> {
        let mut url = self.site.clone();
        let mut response = self.api.get(url.clone(), HeaderMap::new()).await?;
        if let Some(next) =
            response.header("location").and_then(|to| url.join(to).ok()).filter(|next| next.origin() == url.origin())
        {
            url = next;
            response = self.api.get(url.clone(), HeaderMap::new()).await?;
        }
        let page = Page::from_response(url.clone(), response.header(CONTENT_TYPE.as_str()), &response.bytes);
        let named = page.ok().and_then(|mut page| {
            link_headers(&response).for_each(|value| page.add_link_header(value));
            let in_header = page.header_links.iter().find(|link| link.rel == RELATION).map(|link| link.url.clone());
            in_header.or_else(|| {
                url.join(page.elements().find(|link| link.has_token("rel", RELATION))?.attribute("href")?).ok()
            })
        });
        match named {
            Some(root) if root.origin() == self.site.origin() => Ok(root),
            Some(root) => Err(StoreError::setup(
                "the site names a REST API on another host, which does not get the password unasked",
            )
            .help(format!("If that is your WordPress, add this to [cms]: api = \"{root}\""))),
            None if response.status.is_server_error() || response.status == 429 => Err(response.to_error()),
            None => {
                url.set_query(Some("rest_route=/"));
                Ok(url)
            }
        }
    }
}

fn link_headers(response: &ApiResponse) -> impl Iterator<Item = &str> {
    response.headers.get_all(LINK).iter().filter_map(|value| value.to_str().ok())
}

pub(crate) fn may_not_edit() -> StoreError {
    StoreError::refused("the WordPress user may not edit this post").help("Give that user the Editor role.")
}
