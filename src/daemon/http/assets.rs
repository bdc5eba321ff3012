//! The dashboard's files, which are built into the binary.

use axum::extract::Path;
use axum::http::header::CONTENT_TYPE;
use axum::response::{Html, IntoResponse};

use super::{ApiError, ApiResult};

const SCRIPT: &str = "text/javascript; charset=utf-8";
const STYLE: &str = "text/css; charset=utf-8";

pub(super) async fn page() -> Html<&'static str> {
    Html(include_str!("../dashboard/index.html"))
}

pub(super) async fn file(Path(name): Path<String>) -> ApiResult<impl IntoResponse> {
    let (kind, content) = match &*name {
        "report.css" => (STYLE, sitemend_report::formats::html::STYLE),
        "shared.js" => (SCRIPT, sitemend_report::formats::html::SHARED_SCRIPT),
        "dashboard.css" => (STYLE, include_str!("../dashboard/dashboard.css")),
        "icon.svg" => ("image/svg+xml", include_str!("../dashboard/icon.svg")),
        "actions.js" => (SCRIPT, include_str!("../dashboard/actions.js")),
        "address.js" => (SCRIPT, include_str!("../dashboard/address.js")),
        "api.js" => (SCRIPT, include_str!("../dashboard/api.js")),
        "approval.js" => (SCRIPT, include_str!("../dashboard/approval.js")),
        "bug.js" => (SCRIPT, include_str!("../dashboard/bug.js")),
        "candidates.js" => (SCRIPT, include_str!("../dashboard/candidates.js")),
        "changes.js" => (SCRIPT, include_str!("../dashboard/changes.js")),
        "chart.js" => (SCRIPT, include_str!("../dashboard/chart.js")),
        "components.js" => (SCRIPT, include_str!("../dashboard/components.js")),
        "diff.js" => (SCRIPT, include_str!("../dashboard/diff.js")),
        "focus.js" => (SCRIPT, include_str!("../dashboard/focus.js")),
        "history.js" => (SCRIPT, include_str!("../dashboard/history.js")),
        "keys.js" => (SCRIPT, include_str!("../dashboard/keys.js")),
        "main.js" => (SCRIPT, include_str!("../dashboard/main.js")),
        "outcome.js" => (SCRIPT, include_str!("../dashboard/outcome.js")),
        "overview.js" => (SCRIPT, include_str!("../dashboard/overview.js")),
        "sign-in.js" => (SCRIPT, include_str!("../dashboard/sign-in.js")),
        "things.js" => (SCRIPT, include_str!("../dashboard/things.js")),
        "undo.js" => (SCRIPT, include_str!("../dashboard/undo.js")),
        "wording.js" => (SCRIPT, include_str!("../dashboard/wording.js")),
        _ => return Err(ApiError::not_found("there is no such file")),
    };
    Ok(([(CONTENT_TYPE, kind)], content))
}
