//! One tab: load a page in it, run script in it. It does not know what the page is wanted for.

mod intercept;
pub(crate) mod page_load;
pub(crate) mod pool;
pub(crate) mod settle;

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use chromiumoxide::Command;
use chromiumoxide::cdp::browser_protocol::emulation::{SetDeviceMetricsOverrideParams, SetFocusEmulationEnabledParams};
use chromiumoxide::cdp::browser_protocol::page::{
    AddScriptToEvaluateOnNewDocumentParams, CaptureScreenshotParams, HandleJavaScriptDialogParams, NavigateParams,
    Viewport,
};
use chromiumoxide::cdp::browser_protocol::target::{
    AttachToTargetParams, CloseTargetParams, CreateTargetParams, TargetId,
};
use chromiumoxide::cdp::browser_protocol::{fetch, page};
use chromiumoxide::cdp::js_protocol::runtime::EvaluateParams;
use futures::FutureExt;
use serde::de::DeserializeOwned;
use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;

use self::intercept::RequestPausedEvent;
use self::page_load::PageLoad;
use crate::RenderError;
use crate::chrome::Chrome;
use crate::chrome::devtools::{DevToolsEvent, DevToolsSession};

/// One of Chrome's tabs. Dropping this closes the tab, even if it hangs.
pub(crate) struct Tab {
    pub chrome: Arc<Chrome>,
    target: TargetId,
    session: DevToolsSession,
    /// The page load that answers the tab's requests. Between loads, every request fails.
    page_load: watch::Sender<Option<Arc<PageLoad>>>,
    crashed: CancellationToken,
}

impl Tab {
    pub(crate) async fn open(chrome: Arc<Chrome>) -> Result<Self, RenderError> {
        // Only the front tab of a window draws frames at full rate, and lazy content waits for them.
        let create = CreateTargetParams { new_window: Some(true), ..CreateTargetParams::new("about:blank") };
        let target = chrome.session.call(create).await?.target_id;
        let attach = AttachToTargetParams { flatten: Some(true), ..AttachToTargetParams::new(target.clone()) };
        let (session, events) = chrome.session.attached(chrome.session.call(attach).await?.session_id.into());
        let tab =
            Self { chrome, target, session, page_load: watch::Sender::new(None), crashed: CancellationToken::new() };

        let listening = listen(events, tab.session.clone(), tab.target.inner().clone(), tab.page_load.subscribe());
        let crashed = tab.crashed.clone();
        tokio::spawn(listening.map(move |()| crashed.cancel()));
        // The page is laid out for a desktop, but only the part in Chrome's small window is painted.
        let viewport = SetDeviceMetricsOverrideParams {
            dont_set_visible_size: Some(true),
            ..SetDeviceMetricsOverrideParams::new(1280, 1024, 1.0, false)
        };
        tokio::try_join!(
            tab.call(fetch::EnableParams::default()),
            tab.call(page::EnableParams::default()),
            tab.call(SetFocusEmulationEnabledParams::new(true)),
            tab.call(viewport),
            tab.call(AddScriptToEvaluateOnNewDocumentParams::new(include_str!("../probe.js"))),
        )?;
        Ok(tab)
    }

    pub(crate) fn is_alive(&self) -> bool {
        !self.crashed.is_cancelled()
    }

    pub(crate) async fn call<C: Command>(&self, command: C) -> Result<C::Response, RenderError> {
        self.crashed.run_until_cancelled(self.session.call(command)).await.unwrap_or(Err(RenderError::Crashed))
    }

    /// Starts a page load. It returns when the new document has replaced the old one, before it has loaded.
    pub(crate) async fn begin(&self, page_load: &Arc<PageLoad>) -> Result<(), RenderError> {
        self.page_load.send_replace(Some(page_load.clone()));
        match self.call(NavigateParams::new(page_load.url.as_str())).await?.error_text {
            Some(error) => Err(RenderError::Failed(page_load.log().document_failure.take().map_or(error, |why| why.0))),
            None => Ok(()),
        }
    }

    /// Drops the requests that are still out, and refuses new ones.
    pub(crate) fn end(&self) {
        self.page_load.send_replace(None);
    }

    /// Takes a PNG of the `clip` of the page, or else of the viewport.
    pub(crate) async fn screenshot(&self, clip: Option<Viewport>) -> Result<Vec<u8>, RenderError> {
        let capture_beyond_viewport = Some(clip.is_some());
        let taken = self.call(CaptureScreenshotParams { clip, capture_beyond_viewport, ..Default::default() }).await?;
        BASE64_STANDARD.decode(taken.data).map_err(RenderError::failed)
    }

    /// Returns the value of a JavaScript expression in the page, or of the promise that it gives.
    pub(crate) async fn evaluate<T: DeserializeOwned>(&self, expression: impl Into<String>) -> Result<T, RenderError> {
        let evaluate = EvaluateParams {
            return_by_value: Some(true),
            await_promise: Some(true),
            ..EvaluateParams::new(expression)
        };
        let answer = self.call(evaluate).await?;
        if let Some(thrown) = answer.exception_details {
            let description = thrown.exception.and_then(|exception| exception.description).unwrap_or(thrown.text);
            return Err(RenderError::failed(description.lines().next().unwrap_or_default()));
        }
        serde_json::from_value(answer.result.value.unwrap_or_default())
            .map_err(|error| RenderError::Failed(format!("the page's answer is unclear: {error}")))
    }
}

impl Drop for Tab {
    fn drop(&mut self) {
        self.chrome.session.send(CloseTargetParams::new(self.target.clone()));
    }
}

/// Serves the tab's events until it crashes or closes.
async fn listen(
    mut events: mpsc::UnboundedReceiver<DevToolsEvent>,
    session: DevToolsSession,
    main_frame: String,
    page_loads: watch::Receiver<Option<Arc<PageLoad>>>,
) {
    while let Some(DevToolsEvent { method, params }) = events.recv().await {
        match method.as_str() {
            "Inspector.targetCrashed" | "Inspector.detached" => return,
            // No question is answered with yes, except whether to leave.
            "Page.javascriptDialogOpening" => {
                session.send(HandleJavaScriptDialogParams::new(params["type"] == "beforeunload"))
            }
            "Fetch.requestPaused" => {
                let Ok(paused) = serde_json::from_value::<RequestPausedEvent>(params) else { continue };
                let (session, main_frame, mut page_loads) = (session.clone(), main_frame.clone(), page_loads.clone());
                let page_load = page_loads.borrow_and_update().clone();
                tokio::spawn(async move {
                    let response = match page_load {
                        Some(page_load) => tokio::select! {
                            response = paused.response(&page_load, &main_frame) => response,
                            _ = page_loads.changed() => None,
                        },
                        None => None,
                    };
                    paused.resume(&session, response).await;
                });
            }
            _ => {}
        }
    }
}
