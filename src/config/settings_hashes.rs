//! Digests of the settings that stored state depends on.
//!
//! The format is stored, so it must not change: the SHA-256, in hex, of a compact JSON array of the chosen settings as
//! the config spells them, with sorted keys. A setting that is not given is `null`, and so is a value that may be a secret.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SettingsDigests {
    /// Covers `[cms.read]` and `[cms.write]`, for which `doctor` proves that a JSON API refuses a stale write.
    pub rest_guard: String,
    /// Covers the settings that can decide whether a bug is blocked.
    pub healing: String,
}

impl SettingsDigests {
    pub fn of(table: &toml::Table) -> Self {
        let mut config = json!(table);
        for pointer in ["/cms/headers", "/fixer/env"] {
            hide_plain_values(config.pointer_mut(pointer));
        }
        for host in config["host"].as_array_mut().into_iter().flatten() {
            hide_plain_values(host.get_mut("headers"));
        }
        let (cms, heal) = (&config["cms"], &config["heal"]);
        let promises = config["freshness"].as_array().into_iter().flatten();
        let reverify_hooks: Vec<_> = promises.map(|promise| [&promise["pages"], &promise["reverify"]]).collect();
        let mut healing = json!([
            cms,
            config["redirects"],
            config["vocabulary"],
            config["host"],
            heal["dead-internal"],
            heal["dead-external"],
            heal["archive-api"],
            reverify_hooks,
            config["fixer"],
        ]);
        // It is left out unless it is given, so that the digests of configs without it stay as they are stored.
        if let (Some(settings), Some(hosts)) = (healing.as_array_mut(), config.get("former-hosts")) {
            settings.push(hosts.clone());
        }
        Self { rest_guard: digest(json!([cms["read"], cms["write"]])), healing: digest(healing) }
    }
}

/// A header or a variable may have a token as its plain value, and a digest would let a weak one be guessed.
fn hide_plain_values(table: Option<&mut Value>) {
    let Some(Value::Object(table)) = table else { return };
    for value in table.values_mut().filter(|value| value.is_string()) {
        *value = Value::Null;
    }
}

pub(crate) fn digest(mut settings: Value) -> String {
    settings.sort_all_objects();
    hex::encode(Sha256::digest(settings.to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn digests(config: &str) -> SettingsDigests {
        SettingsDigests::of(&config.parse().unwrap())
    }

    #[test]
    fn the_format_is_pinned() {
        let found = digests("mode = 'heal'\ncms.read = { url = 'u', body = '/b' }\nheal.dead-external = 'hold'");
        let sha256 = |text: &str| hex::encode(Sha256::digest(text));
        assert_eq!(found.rest_guard, sha256(r#"[{"body":"/b","url":"u"},null]"#));
        assert_eq!(
            found.healing,
            sha256(r#"[{"read":{"body":"/b","url":"u"}},null,null,null,null,"hold",null,[],null]"#)
        );
    }

    #[test]
    fn a_plain_secret_is_left_out_and_its_name_or_source_is_not() {
        for setting in ["cms.headers = { X }", "fixer.env = { X }", "host = [{ headers = { X } }]"] {
            let with = |entry| digests(&setting.replace('X', entry));
            assert_eq!(with("a = 'one'"), with("a = 'two'"), "{setting}");
            assert_ne!(with("a = 'one'"), with("b = 'one'"), "{setting}");
            assert_ne!(with("a.env = 'ONE'"), with("a.env = 'TWO'"), "{setting}");
        }
    }

    #[test]
    fn a_new_former_host_gives_blocked_bugs_another_try() {
        assert_ne!(digests("former-hosts = ['old.example']").healing, digests("").healing);
    }

    #[test]
    fn a_header_that_carries_the_version_is_part_of_the_guard() {
        let guard = |value| digests(&format!("cms.write.headers.If-Match = '{value}'")).rest_guard;
        assert_ne!(guard("{version}"), guard("*"));
    }
}
