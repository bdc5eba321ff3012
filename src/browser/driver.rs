//! A tab that is used as a reader would use it: with a mouse and a keyboard, from page to page.

use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use chromiumoxide::types::MethodId;
use reqwest::StatusCode;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sitemend_crawl::Cookie;
use tokio::time::Instant;
use url::Url;

use crate::policy::Posts;
use crate::tab::Tab;
use crate::visit::Visit;
use crate::{Browser, RenderError, settle};

/// Longer text is pasted.
const MAX_KEYSTROKES: usize = 200;
/// A longer list is not walked with the arrow key.
const MAX_ARROWS: usize = 300;

pub struct Driver {
    tab: Tab,
    visit: Arc<Visit>,
    /// How long a page may take to load.
    patience: Duration,
}

/// The document as it is now.
#[derive(Deserialize)]
pub struct Survey {
    pub address: Url,
    /// Markup and unescaped data in turn.
    parts: Vec<String>,
}

impl Survey {
    /// Holds an element's number, for [`Driver`]'s actions.
    pub const NUMBER: &str = "data-sitemend";
    /// Marks an element that a reader cannot see.
    pub const UNSEEN: &str = "data-sitemend-unseen";

    /// `clean` is given every text and attribute value.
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
pub enum Unready {
    Detached,
    Hidden,
    Disabled,
    Moving,
    Covered,
    /// It is no field, or no list.
    Unfit,
    NoSuchOption,
    /// The field stays empty.
    Unfilled,
}

pub type Acted = Result<Result<(), Unready>, RenderError>;

#[derive(Deserialize)]
#[serde(untagged)]
enum Aim {
    Unready { unready: Unready },
    Ready(Target),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Target {
    x: f64,
    y: f64,
    choices: Vec<Choice>,
    takes_keys: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Choice {
    value: String,
    label: String,
    is_offered: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Landing {
    is_hit: bool,
    is_empty: bool,
    is_open: bool,
    chosen: i64,
}

/// A command with plain JSON both ways. The generated types fail on any name that a newer Chrome adds.
#[derive(Serialize)]
#[serde(transparent)]
struct Plain {
    #[serde(skip)]
    method: &'static str,
    params: Value,
}

impl chromiumoxide::Method for Plain {
    fn identifier(&self) -> MethodId {
        self.method.into()
    }
}

impl chromiumoxide::Command for Plain {
    type Response = Value;
}

impl Browser {
    /// Unlike a rendered page, this one may navigate and send forms. It has not loaded yet.
    pub async fn drive(&self, start: &Url, cookies: &[Cookie]) -> Result<Driver, RenderError> {
        let mut visit = Visit::new(self.traffic.clone(), start, None, Posts::All);
        visit.url.set_fragment(start.fragment());
        let driver = Driver { tab: self.pool.new_tab().await?, visit: Arc::new(visit), patience: self.timeout };
        let viewport = json!({ "width": 1280, "height": 1024, "deviceScaleFactor": 1, "mobile": false });
        driver.call("Emulation.setDeviceMetricsOverride", viewport).await?;
        driver.call("Page.addScriptToEvaluateOnNewDocument", json!({ "source": include_str!("driver.js") })).await?;
        driver.call("Storage.setCookies", json!({ "cookies": cookies })).await?;
        Ok(driver)
    }
}

impl Driver {
    pub async fn load(&self) -> Result<(), RenderError> {
        self.in_time(self.tab.begin(&self.visit)).await?;
        self.settle().await
    }

    /// Waits until the page, or the one that it leads to, has come to rest.
    pub async fn settle(&self) -> Result<(), RenderError> {
        let settling = settle::settle(&self.tab, &self.visit, Instant::now() + self.patience.mul_f32(0.9));
        self.in_time(settling).await?;
        self.visit.log().document_refusal.take().map_or(Ok(()), |refusal| Err(RenderError::Failed(refusal.0)))
    }

    /// The address and status that the document was served with.
    pub fn document(&self) -> Option<(Url, StatusCode)> {
        self.visit.log().document.clone()
    }

    pub fn is_loading(&self) -> bool {
        self.visit.log().pending.values().any(|request| request.is_news)
    }

    /// Something that a reader's page would have had, and this one has not.
    pub fn withheld(&self) -> Option<String> {
        self.visit.log().withheld.first().cloned()
    }

    pub async fn survey(&self) -> Result<Survey, RenderError> {
        self.ask("survey", json!([])).await
    }

    /// The text that a reader sees.
    pub async fn text(&self) -> Result<String, RenderError> {
        self.ask("text", json!([])).await
    }

    /// A hash of the page's state.
    pub async fn mark(&self) -> Result<i64, RenderError> {
        self.ask("mark", json!([])).await
    }

    pub async fn html(&self) -> Result<String, RenderError> {
        Ok(self.in_time(settle::snapshot(&self.tab, &self.visit)).await?.html)
    }

    pub async fn click(&self, element: u32) -> Acted {
        let Target { x, y, .. } = match self.aim(element, "click").await? {
            Aim::Ready(target) => target,
            Aim::Unready { unready } => return Ok(Err(unready)),
        };
        let mouse = |kind: &str, button: &str, count: u8| {
            let event = json!({ "type": kind, "x": x, "y": y, "button": button, "clickCount": count });
            self.call("Input.dispatchMouseEvent", event)
        };
        mouse("mouseMoved", "none", 0).await?;
        // From here on, an error means that the click took the page away. It must not be repeated.
        let _ = futures::join!(mouse("mousePressed", "left", 1), mouse("mouseReleased", "left", 1));
        Ok(if self.landing().await.is_none_or(|landing| landing.is_hit) { Ok(()) } else { Err(Unready::Detached) })
    }

    /// Replaces the field's text. A line feed at the end is the Enter key.
    pub async fn fill(&self, element: u32, text: &str) -> Acted {
        let (text, sends) = text.strip_suffix('\n').map_or((text, false), |text| (text, true));
        match self.aim(element, "fill").await? {
            Aim::Unready { unready } => return Ok(Err(unready)),
            Aim::Ready(target) if !target.takes_keys => return self.set(json!(text)).await,
            Aim::Ready(_) => self.press("Backspace", 8, "").await?,
        }
        if text.chars().count() > MAX_KEYSTROKES || text.contains(char::is_control) {
            self.call("Input.insertText", json!({ "text": text })).await?;
        } else {
            for key in text.chars() {
                let code = if key.is_ascii_alphanumeric() || key == ' ' { key.to_ascii_uppercase() as u8 } else { 0 };
                self.press(&key.to_string(), code, &key.to_string()).await?;
            }
        }
        match self.landing().await {
            Some(Landing { is_hit: false, .. }) => return Ok(Err(Unready::Detached)),
            Some(Landing { is_empty: true, .. }) if !text.is_empty() => return Ok(Err(Unready::Unfilled)),
            _ if sends => drop(self.press("Enter", 13, "\r").await),
            _ => {}
        }
        Ok(Ok(()))
    }

    /// Opens the list and walks to the option with this value, or else this text.
    pub async fn choose(&self, element: u32, wanted: &str) -> Acted {
        let choices = match self.aim(element, "select").await? {
            Aim::Ready(target) => target.choices,
            Aim::Unready { unready } => return Ok(Err(unready)),
        };
        let by_value = choices.iter().position(|choice| choice.is_offered && choice.value == wanted);
        let is_named =
            |choice: &Choice| choice.is_offered && choice.label.to_lowercase() == wanted.trim().to_lowercase();
        let Some(place) = by_value.or_else(|| choices.iter().position(is_named)) else {
            return Ok(Err(Unready::NoSuchOption));
        };
        let is_done = |landing: Option<Landing>| landing.is_none_or(|landing| landing.chosen == place as i64);
        let arrows = choices[..place].iter().filter(|choice| choice.is_offered).count();
        if arrows <= MAX_ARROWS {
            self.press(" ", 32, " ").await?;
        }
        // In a list that is not open, each arrow would be a choice.
        if self.landing().await.is_some_and(|landing| landing.is_open) {
            self.press("Home", 36, "").await?;
            for _ in 0..arrows {
                self.press("ArrowDown", 40, "").await?;
            }
            let _ = self.press("Enter", 13, "\r").await;
            if is_done(self.landing().await) {
                return Ok(Ok(()));
            }
        }
        self.set(json!(place)).await
    }

    pub async fn cookies(&self) -> Result<Vec<Cookie>, RenderError> {
        let mut answer = self.call("Storage.getCookies", json!({})).await?;
        serde_json::from_value(answer["cookies"].take())
            .map_err(|_| RenderError::Failed("its cookies are unclear".into()))
    }

    /// Stops the page's scripts for good, so that what is concealed stays so.
    pub async fn freeze(&self) -> Result<(), RenderError> {
        self.call("Emulation.setScriptExecutionDisabled", json!({ "value": true })).await.map(drop)
    }

    /// Blanks these elements of the last survey, and every field.
    pub async fn conceal(&self, elements: &[u32]) -> Result<(), RenderError> {
        self.ask::<bool>("conceal", json!([elements])).await.map(drop)
    }

    /// A PNG of the viewport.
    pub async fn screenshot(&self) -> Result<Vec<u8>, RenderError> {
        let answer = self.call("Page.captureScreenshot", json!({ "format": "png" })).await?;
        BASE64
            .decode(answer["data"].as_str().unwrap_or_default())
            .map_err(|error| RenderError::Failed(error.to_string()))
    }

    async fn aim(&self, element: u32, action: &str) -> Result<Aim, RenderError> {
        self.ask("aim", json!([element, action])).await
    }

    async fn landing(&self) -> Option<Landing> {
        self.ask("landing", json!([])).await.ok().flatten()
    }

    async fn set(&self, value: Value) -> Acted {
        Ok(if self.ask("set", json!([value])).await? { Ok(()) } else { Err(Unready::Detached) })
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
    async fn ask<T: DeserializeOwned>(&self, function: &str, arguments: Value) -> Result<T, RenderError> {
        self.in_time(self.tab.evaluate(format!("globalThis[Symbol.for('sitemend.driver')].{function}(...{arguments})")))
            .await
    }

    async fn call(&self, method: &'static str, params: Value) -> Result<Value, RenderError> {
        self.in_time(self.tab.call(Plain { method, params })).await
    }

    async fn in_time<T>(&self, work: impl Future<Output = Result<T, RenderError>>) -> Result<T, RenderError> {
        tokio::time::timeout(self.patience, work).await.unwrap_or(Err(RenderError::TimedOut(self.patience)))
    }
}
