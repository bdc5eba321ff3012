//! Puts the OpenAPI description together: the handlers' own entries, and what they all share.

use std::sync::LazyLock;

use axum::Json;
use utoipa::openapi::security::{ApiKey, ApiKeyValue, HttpAuthScheme, HttpBuilder, SecurityScheme};
use utoipa::openapi::{OpenApi, Ref, RefOr};
use utoipa::{IntoParams, OpenApi as _};

use super::error::ErrorJson;
use super::extractors::PathParameters;
use super::{ApiRoutes, api_routes};

#[derive(utoipa::OpenApi)]
#[openapi(
    info(
        title = "sitemend daemon",
        version = "1",
        description = "Answers are JSON, and a failure has its reason in `error`. Fields may be added within a \
            version. A JSON body must be UTF-8. An unknown query parameter is refused, so that a misspelt filter \
            cannot choose every bug.\n\nSend a token as `Authorization: Bearer TOKEN`. A request from \
            loopback, with no forwarding header and a loopback `Host`, may read and ask for `sweep`, `check` and \
            `lint` without the token, unless the daemon was given its token. All else needs a token. A site's own \
            token opens only that site, and a read-only one may only read and ask for `lint`. A request that a \
            browser makes for another website is refused, by `Origin` and `Sec-Fetch-Site`."
    ),
    servers((url = "/")),
    security((), ("token" = [])),
    components(responses(ErrorJson))
)]
struct ApiOverview;

/// This description
#[utoipa::path(get, path = "/api/openapi.json", security(()), responses((status = OK, body = Object)))]
pub(super) async fn description() -> Json<&'static OpenApi> {
    static DESCRIPTION: LazyLock<OpenApi> = LazyLock::new(describe);
    Json(&DESCRIPTION)
}

fn describe() -> OpenApi {
    let ApiRoutes { for_anyone, for_readers, for_deciders, for_cms, for_agents } = api_routes();
    let routes = for_anyone.merge(for_readers).merge(for_deciders).merge(for_cms).merge(for_agents);
    let mut api = ApiOverview::openapi().merge_from(routes.into_openapi());
    for (path, item) in &mut api.paths.paths {
        let mut in_path = PathParameters::into_params(|| None);
        in_path.retain(|parameter| path.contains(&format!("{{{}}}", parameter.name)));
        for operation in item.get.iter_mut().chain(&mut item.post) {
            operation.parameters.get_or_insert_default().splice(..0, in_path.iter().cloned().map(RefOr::T));
            let responses = &mut operation.responses.responses;
            if let Some(RefOr::T(success)) = responses.get_mut("200") {
                success.description = "Done.".into();
            }
            responses.insert("default".into(), RefOr::Ref(Ref::from_response_name("ErrorJson")));
        }
    }
    let bearer = |about| {
        SecurityScheme::Http(HttpBuilder::new().scheme(HttpAuthScheme::Bearer).description(Some(about)).build())
    };
    let token = "A site's token from `sitemend tokens add`, or the daemon's: the one that it was given, or else the one \
        in `daemon.token` in the state folder.";
    api.components.get_or_insert_default().add_security_schemes_from_iter([
        ("token", bearer(token)),
        ("webhookSecret", bearer("The site's `[daemon] webhook-secret`.")),
        ("ghostSignature", SecurityScheme::ApiKey(ApiKey::Header(ApiKeyValue::new("X-Ghost-Signature")))),
    ]);
    api
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_route_is_described_with_its_parameters_and_credentials() {
        let mut lines = Vec::new();
        for (path, item) in json!(describe())["paths"].as_object().unwrap() {
            for (method, operation) in item.as_object().unwrap() {
                let parameters = operation["parameters"].as_array().unwrap().iter();
                let names: Vec<_> = parameters.map(|parameter| parameter["name"].as_str().unwrap()).collect();
                let security = operation.get("security").map(|security| format!(" {security}")).unwrap_or_default();
                lines.push(format!("{method} {path} ({}){security}", names.join(" ")));
            }
        }
        lines.sort();
        insta::assert_snapshot!(lines.join("\n"), @r#"
        get /api/openapi.json () [{}]
        get /api/sites ()
        get /api/sites/{site} (site)
        get /api/sites/{site}/approval (site status rule page target lane cause key q all limit offset)
        get /api/sites/{site}/bugs (site status rule page target lane cause key q all limit offset)
        get /api/sites/{site}/bugs/{id} (site id)
        get /api/sites/{site}/bugs/{id}/screenshot (site id)
        get /api/sites/{site}/candidates (site status rule page target lane cause key q all limit offset id text)
        get /api/sites/{site}/causes (site status rule page target lane cause key q all limit offset)
        get /api/sites/{site}/changes (site run rule cause q standing limit offset)
        get /api/sites/{site}/decisions (site status rule page target lane cause key q all limit offset)
        get /api/sites/{site}/proposals (site all)
        get /api/sites/{site}/runs (site limit offset)
        get /api/sites/{site}/things-to-fix (site group pages rule page target lane cause key q limit offset)
        get /healthz () [{}]
        get /metrics ()
        post /api/sites/{site}/accept (site status rule page target lane cause key q all) [{"token":[]}]
        post /api/sites/{site}/bugs/{id}/{action} (site id action target cause key) [{"token":[]}]
        post /api/sites/{site}/bulk/{action} (site action status rule page target lane cause key q all) [{"token":[]}]
        post /api/sites/{site}/changes/undo (site run rule cause) [{"token":[]}]
        post /api/sites/{site}/changes/{id}/undo (site id) [{"token":[]}]
        post /api/sites/{site}/check (site) [{},{"token":[]},{"webhookSecret":[]},{"ghostSignature":[]}]
        post /api/sites/{site}/fix (site) [{"token":[]}]
        post /api/sites/{site}/lint (site url syntax fix) [{},{"token":[]},{"webhookSecret":[]}]
        post /api/sites/{site}/lint/post (site) [{},{"token":[]},{"webhookSecret":[]}]
        post /api/sites/{site}/mcp (site bug) [{"token":[]}]
        post /api/sites/{site}/outage/end (site) [{"token":[]}]
        post /api/sites/{site}/proposals/{id}/close (site id) [{"token":[]}]
        post /api/sites/{site}/sweep (site)
        "#);
    }

    #[test]
    fn every_reference_in_the_description_resolves() {
        let description = json!(describe());
        for rest in description.to_string().split(r##""$ref":"#"##).skip(1) {
            let pointer = rest.split('"').next().unwrap();
            assert!(description.pointer(pointer).is_some(), "{pointer}");
        }
    }
}
