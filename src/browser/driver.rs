//! A tab that is used as a reader would use it: with a mouse and a keyboard, from page to page.

use std::sync::Arc;
use std::time::Duration;

use chromiumoxide::types::MethodId;
use reqwest::StatusCode;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sitemend_crawl::BrowserCookie;
use tokio::time::Instant;
use url::Url;

use crate::network::request_policy::PostPolicy;
use crate::tab::page_load::PageLoad;
use crate::tab::{Tab, settle};
use crate::{Browser, RenderError, within};

/// Longer text is pasted.
const MAX_KEYSTROKES: usize = 200;
/// A longer list is not walked with the arrow key.
const MAX_ARROWS: usize = 300;

pub struct PageDriver {
    tab: Tab,
    page_load: Arc<PageLoad>,
    /// How long a page may take to load.
    timeout: Duration,
}

/// The document as it is now.
#[derive(Deserialize)]
pub struct DomSnapshot {
    pub address: Url,
    /// The document in pieces: markup and unescaped data in turn.
    parts: Vec<String>,
}

impl DomSnapshot {
    /// This attribute holds an element's number, for [`PageDriver`]'s actions.
    pub const NUMBER_ATTRIBUTE: &str = "data-sitemend";
    /// This attribute marks an element that a reader cannot see.
    pub const INVISIBLE_ATTRIBUTE: &str = "data-sitemend-unseen";

    /// Returns the document as HTML, with every text and attribute value passed through `clean`.
    pub fn html(&self, clean: impl Fn(&str) -> String) -> String {
        let mut html = String::new();
        for pair in self.parts.chunks(2) {
            html += &pair[0];
            html.extend(pair.get(1).map(|data| htmlize::escape_attribute(clean(data))));
        }
        html
    }
}

/// Why an element cannot be acted on just now.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
pub enum NotActionable {
    Detached,
    Hidden,
    Disabled,
    Moving,
    Covered,
    /// The element is not a field, or not a list.
    Unfit,
    NoSuchOption,
    /// The field stays empty.
    Unfilled,
}

pub(crate) type ActionResult = Result<Result<(), NotActionable>, RenderError>;

#[derive(Deserialize)]
#[serde(untagged)]
enum Actionability {
    Unready { unready: NotActionable },
    Ready(ActionTarget),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ActionTarget {
    x: f64,
    y: f64,
    choices: Vec<SelectOption>,
    takes_keys: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SelectOption {
    value: String,
    label: String,
    is_offered: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ActionEffect {
    is_hit: bool,
    is_empty: bool,
    is_open: bool,
    chosen: i64,
}

/// A command with plain JSON both ways. The generated types fail on any name that a newer Chrome adds.
#[derive(Serialize)]
#[serde(transparent)]
struct UntypedCommand {
    #[serde(skip)]
    method: &'static str,
    params: Value,
}

impl chromiumoxide::Method for UntypedCommand {
    fn identifier(&self) -> MethodId {
        self.method.into()
    }
}

impl chromiumoxide::Command for UntypedCommand {
    type Response = Value;
}

impl Browser {
    /// Opens a tab for a journey. Unlike a rendered page, it may navigate and send forms. The page has not loaded yet.
    pub async fn drive(&self, start: &Url, cookies: &[BrowserCookie]) -> Result<PageDriver, RenderError> {
        let mut page_load = PageLoad::new(self.network.clone(), start, None, PostPolicy::All);
        page_load.url.set_fragment(start.fragment());
        let driver =
            PageDriver { tab: self.pool.new_tab().await?, page_load: Arc::new(page_load), timeout: self.timeout };
        let viewport = json!({ "width": 1280, "height": 1024, "deviceScaleFactor": 1, "mobile": false });
        driver.call("Emulation.setDeviceMetricsOverride", viewport).await?;
        driver.call("Page.addScriptToEvaluateOnNewDocument", json!({ "source": include_str!("driver.js") })).await?;
        driver.call("Storage.setCookies", json!({ "cookies": cookies })).await?;
        Ok(driver)
    }
}

impl PageDriver {
    pub async fn load(&self) -> Result<(), RenderError> {
        within(self.timeout, self.tab.begin(&self.page_load)).await?;
        self.settle().await
    }

    /// Waits until the page, or the one that it leads to, has come to rest.
    pub async fn settle(&self) -> Result<(), RenderError> {
        let settling = settle::settle(&self.tab, &self.page_load, Instant::now() + self.timeout.mul_f32(0.9));
        within(self.timeout, settling).await?;
        self.page_load.log().document_failure.take().map_or(Ok(()), |failure| Err(RenderError::Failed(failure.0)))
    }

    /// Returns the address and status that the document was served with.
    pub fn document(&self) -> Option<(Url, StatusCode)> {
        self.page_load.log().document.clone()
    }

    pub fn is_loading(&self) -> bool {
        self.page_load.log().pending.values().any(|request| request.is_essential)
    }

    /// Names something that a reader's page would have had, and this one has not.
    pub fn withheld(&self) -> Option<String> {
        self.page_load.log().withheld.first().cloned()
    }

    pub async fn dom_snapshot(&self) -> Result<DomSnapshot, RenderError> {
        self.call_script("survey", json!([])).await
    }

    /// Returns the text that a reader sees.
    pub async fn text(&self) -> Result<String, RenderError> {
        self.call_script("text", json!([])).await
    }

    /// Returns a hash of the page's state.
    pub async fn state_hash(&self) -> Result<i64, RenderError> {
        self.call_script("mark", json!([])).await
    }

    pub async fn html(&self) -> Result<String, RenderError> {
        Ok(within(self.timeout, settle::snapshot(&self.tab, &self.page_load)).await?.html)
    }

    pub async fn click(&self, element: u32) -> ActionResult {
        let ActionTarget { x, y, .. } = match self.locate(element, "click").await? {
            Actionability::Ready(target) => target,
            Actionability::Unready { unready } => return Ok(Err(unready)),
        };
        let mouse = |kind: &str, button: &str, count: u8| {
            let event = json!({ "type": kind, "x": x, "y": y, "button": button, "clickCount": count });
            self.call("Input.dispatchMouseEvent", event)
        };
        mouse("mouseMoved", "none", 0).await?;
        // From here on, an error means that the click took the page away. It must not be repeated.
        let _ = futures::join!(mouse("mousePressed", "left", 1), mouse("mouseReleased", "left", 1));
        let is_hit = self.action_effect().await.is_none_or(|effect| effect.is_hit);
        Ok(if is_hit { Ok(()) } else { Err(NotActionable::Detached) })
    }

    /// Replaces the field's text. A line feed at the end is the Enter key.
    pub async fn fill(&self, element: u32, text: &str) -> ActionResult {
        let (text, sends) = text.strip_suffix('\n').map_or((text, false), |text| (text, true));
        match self.locate(element, "fill").await? {
            Actionability::Unready { unready } => return Ok(Err(unready)),
            Actionability::Ready(target) if !target.takes_keys => return self.set(json!(text)).await,
            Actionability::Ready(_) => self.press("Backspace", 8, "").await?,
        }
        if text.chars().count() > MAX_KEYSTROKES || text.contains(char::is_control) {
            self.call("Input.insertText", json!({ "text": text })).await?;
        } else {
            for key in text.chars() {
                let code = if key.is_ascii_alphanumeric() || key == ' ' { key.to_ascii_uppercase() as u8 } else { 0 };
                self.press(&key.to_string(), code, &key.to_string()).await?;
            }
        }
        match self.action_effect().await {
            Some(ActionEffect { is_hit: false, .. }) => return Ok(Err(NotActionable::Detached)),
            Some(ActionEffect { is_empty: true, .. }) if !text.is_empty() => return Ok(Err(NotActionable::Unfilled)),
            _ if sends => drop(self.press("Enter", 13, "\r").await),
            _ => {}
        }
        Ok(Ok(()))
    }

    /// Opens the list and walks to the option with this value, or else this text.
    pub async fn choose(&self, element: u32, wanted: &str) -> ActionResult {
        let choices = match self.locate(element, "select").await? {
            Actionability::Ready(target) => target.choices,
            Actionability::Unready { unready } => return Ok(Err(unready)),
        };
        let by_value = choices.iter().position(|choice| choice.is_offered && choice.value == wanted);
        let is_named =
            |choice: &SelectOption| choice.is_offered && choice.label.to_lowercase() == wanted.trim().to_lowercase();
        let Some(place) = by_value.or_else(|| choices.iter().position(is_named)) else {
            return Ok(Err(NotActionable::NoSuchOption));
        };
        let arrows = choices[..place].iter().filter(|choice| choice.is_offered).count();
        if arrows <= MAX_ARROWS {
            self.press(" ", 32, " ").await?;
        }
        // In a list that is not open, each arrow would be a choice.
        if self.action_effect().await.is_some_and(|effect| effect.is_open) {
            self.press("Home", 36, "").await?;
            for _ in 0..arrows {
                self.press("ArrowDown", 40, "").await?;
            }
            let _ = self.press("Enter", 13, "\r").await;
            if self.action_effect().await.is_none_or(|effect| effect.chosen == place as i64) {
                return Ok(Ok(()));
            }
        }
        self.set(json!(place)).await
    }

    pub async fn cookies(&self) -> Result<Vec<BrowserCookie>, RenderError> {
        let mut answer = self.call("Storage.getCookies", json!({})).await?;
        serde_json::from_value(answer["cookies"].take()).map_err(|_| RenderError::failed("its cookies are unclear"))
    }

    /// Stops the page's scripts for good, so that what is concealed stays so.
    pub async fn freeze(&self) -> Result<(), RenderError> {
        self.call("Emulation.setScriptExecutionDisabled", json!({ "value": true })).await.map(drop)
    }

    /// Blanks these elements of the last [`DomSnapshot`], and every field.
    pub async fn conceal(&self, elements: &[u32]) -> Result<(), RenderError> {
        self.call_script::<bool>("conceal", json!([elements])).await.map(drop)
    }

    /// Takes a PNG of the viewport.
    pub async fn screenshot(&self) -> Result<Vec<u8>, RenderError> {
        within(self.timeout, self.tab.screenshot(None)).await
    }

    async fn locate(&self, element: u32, action: &str) -> Result<Actionability, RenderError> {
        self.call_script("aim", json!([element, action])).await
    }

    async fn action_effect(&self) -> Option<ActionEffect> {
        self.call_script("landing", json!([])).await.ok().flatten()
    }

    async fn set(&self, value: Value) -> ActionResult {
        Ok(if self.call_script("set", json!([value])).await? { Ok(()) } else { Err(NotActionable::Detached) })
    }

    async fn press(&self, key: &str, code: u8, text: &str) -> Result<(), RenderError> {
        let down = if text.is_empty() { "rawKeyDown" } else { "keyDown" };
        for (kind, text) in [(down, text), ("keyUp", "")] {
            let event = json!({ "type": kind, "key": key, "windowsVirtualKeyCode": code, "text": text });
            self.call("Input.dispatchKeyEvent", event).await?;
        }
        Ok(())
    }

    /// Calls one of `driver.js`'s functions.
    async fn call_script<T: DeserializeOwned>(&self, function: &str, arguments: Value) -> Result<T, RenderError> {
        let call = format!("globalThis[Symbol.for('sitemend.driver')].{function}(...{arguments})");
        within(self.timeout, self.tab.evaluate(call)).await
    }

    async fn call(&self, method: &'static str, params: Value) -> Result<Value, RenderError> {
        within(self.timeout, self.tab.call(UntypedCommand { method, params })).await
    }
}
