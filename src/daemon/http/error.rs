//! The answer to a request that got no result.

use std::fmt::Display;

use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use sitemend_base::wording::shorten;
use utoipa::ToResponse;

pub(crate) const SEE_DESCRIPTION: &str = "See /api/openapi.json.";

pub(super) type ApiResult<T> = Result<T, ApiError>;

#[derive(Debug)]
pub(super) struct ApiError {
    status: StatusCode,
    cause: String,
    help: Option<String>,
}

/// 400 not understood, 401 no credential, 403 another website or a read-only token, 404 unknown, 409 not possible now,
/// 413 too large.
#[derive(Serialize, ToResponse)]
pub(super) struct ErrorJson {
    error: String,
}

impl ApiError {
    pub(super) fn new(status: StatusCode, cause: impl Display) -> Self {
        Self { status, cause: format!("{cause:#}"), help: None }
    }

    pub(crate) fn bad_request(cause: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, cause)
    }

    pub(crate) fn not_found(cause: impl Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, cause)
    }

    /// The request is sound, and cannot be carried out as things stand.
    pub(super) fn conflict(cause: impl Display) -> Self {
        Self::new(StatusCode::CONFLICT, cause)
    }

    /// Adds what the caller can do about it.
    pub(super) fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }
}

impl From<anyhow::Error> for ApiError {
    fn from(error: anyhow::Error) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, error)
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let challenge = (self.status == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        let text = match self.help {
            Some(help) => format!("{}\n{help}", self.cause),
            None => self.cause,
        };
        (self.status, challenge, Json(ErrorJson { error: shorten(&text, 2000).into() })).into_response()
    }
}
