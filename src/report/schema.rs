//! OpenAPI schemas for the types of crates that know nothing of the API.

use clap::ValueEnum;
use serde::Serialize;
use serde_json::{Value, json};
use sitemend_rules::findings::Severity;
use utoipa::ToSchema;
use utoipa::openapi::schema::SchemaType;
use utoipa::openapi::{ObjectBuilder, Type};

/// Describes a string that is one of `values`.
pub fn one_of(values: impl IntoIterator<Item = impl Serialize>) -> ObjectBuilder {
    let values: Vec<Value> = values.into_iter().map(|value| json!(value)).collect();
    let schema_type = match values.contains(&Value::Null) {
        true => SchemaType::from_iter([Type::String, Type::Null]),
        false => Type::String.into(),
    };
    ObjectBuilder::new().schema_type(schema_type).enum_values(Some(values))
}

/// Lists an enum's variants as the command line and the JSON spell them.
pub fn variant_names<T: ValueEnum>() -> Vec<String> {
    T::value_variants().iter().filter_map(T::to_possible_value).map(|value| value.get_name().into()).collect()
}

pub fn variants<T: ValueEnum>() -> ObjectBuilder {
    one_of(variant_names::<T>())
}

pub(crate) fn variants_or_null<T: ValueEnum>() -> ObjectBuilder {
    one_of(variant_names::<T>().into_iter().map(Some).chain([None]))
}

/// The JSON of an audit or a lint, as far as the API promises it.
#[derive(ToSchema)]
#[schema(as = Report)]
pub struct ReportSchema {
    pub schema: u32,
    pub summary: SummarySchema,
    pub findings: Vec<FindingSchema>,
    pub unverified: Vec<UnverifiedSchema>,
}

#[derive(ToSchema)]
pub struct SummarySchema {
    pub pages: usize,
    pub rendered: usize,
    pub links: usize,
    pub skipped: usize,
    pub complete: bool,
}

#[derive(ToSchema)]
pub struct FindingSchema {
    pub page: String,
    pub rule: String,
    #[schema(schema_with = variants::<Severity>)]
    pub severity: Severity,
    pub detail: String,
    #[schema(value_type = Vec<Object>)]
    pub occurrences: Vec<Value>,
}

#[derive(ToSchema)]
pub struct UnverifiedSchema {
    pub target: String,
    pub reason: String,
}

#[cfg(test)]
mod tests {
    use sitemend_rules::findings::{Report, ReportSummary};
    use utoipa::PartialSchema;

    use super::*;

    #[test]
    fn a_report_has_every_field_that_its_schema_promises() {
        let finding = json!({ "page": "/", "rule": "dead-link", "severity": "error", "detail": "", "occurrences": [] });
        let findings = serde_json::from_value(json!([finding])).unwrap();
        let unverified = serde_json::from_value(json!([{ "target": "", "reason": "" }])).unwrap();
        let report = json!(Report::new(String::new(), ReportSummary::default(), findings, unverified));
        for (schema, written) in [
            (ReportSchema::schema(), &report),
            (SummarySchema::schema(), &report["summary"]),
            (FindingSchema::schema(), &report["findings"][0]),
            (UnverifiedSchema::schema(), &report["unverified"][0]),
        ] {
            for name in json!(schema)["required"].as_array().unwrap() {
                assert!(written.get(name.as_str().unwrap()).is_some(), "{name} is not in {written}");
            }
        }
    }
}
