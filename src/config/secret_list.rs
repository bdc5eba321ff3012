//! Lists every secret that a config names, by walking its typed settings.

use sitemend_base::settings::hook::Hook;
use sitemend_base::settings::secret::{Secret, TextOrSecret};
use sitemend_rules::settings::source_of_truth::SourceOfTruth;

use crate::Config;
use crate::cms::CmsConfig;

impl Config {
    /// Lists every secret that the config names. A test compares this with the schema, so a new key cannot be left out.
    pub fn secrets(&self) -> Vec<&Secret> {
        let (mut secrets, mut settings) = (Vec::<&Secret>::new(), Vec::<&TextOrSecret>::new());

        let crawl = &self.crawl;
        settings.extend(crawl.headers.values().chain(crawl.cookies.values()).chain(&crawl.proxy));
        secrets.extend(crawl.basic_auth.iter().map(|login| &login.password));
        settings.extend(self.hosts.iter().flat_map(|host| host.headers.values()));
        settings.extend(self.journeys.iter().flat_map(|journey| &journey.steps).filter_map(|step| step.value()));
        secrets.extend(self.selectors.model.iter().flat_map(|model| &model.key));

        let counters = self.counters.iter().flat_map(|counter| &counter.equals);
        for source in counters.chain(self.freshness.iter().flat_map(|promise| &promise.equals)) {
            if let SourceOfTruth::Sql { database, .. } = source {
                settings.push(database);
            }
        }
        for hook in self.freshness.iter().flat_map(|promise| &promise.reverify).chain(&self.heal.after_write) {
            if let Hook::Webhook(address) = hook {
                settings.push(address);
            }
        }
        if let Some((secret, headers)) = self.cms.as_ref().map(CmsConfig::credentials) {
            secrets.extend(secret);
            settings.extend(headers);
        }
        settings.extend(self.fixer.iter().flat_map(|fixer| fixer.env.0.values()));

        let (notify, workers) = (&self.notify, &self.workers);
        settings.extend([&notify.slack, &notify.discord, &notify.webhook, &notify.heartbeat].into_iter().flatten());
        secrets.extend(notify.email.iter().flat_map(|email| &email.password));
        secrets.extend(&self.daemon.webhook_secret);
        settings.extend(&workers.nats);
        secrets.extend([&workers.password, &workers.token, &workers.nkey, &workers.credentials].into_iter().flatten());

        for setting in settings {
            if let TextOrSecret::Secret(secret) = setting {
                secrets.push(secret);
            }
        }
        secrets
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    /// Each `@` is a key that takes a secret. The other stores' keys are added by the test.
    const EVERY_KEY: &str = r#"
        crawl = { headers.a = @, cookies.a = @, proxy = @, basic-auth = { user = "u", password = @ } }
        host = [{ name = "a.test", headers.a = @ }]
        journey = [{ name = "j", steps = [{ fill = "input", value = @ }] }]
        selectors.model = { url = "a.test", name = "m", key = @ }
        counter = [{ select = "b", equals = { sql = "select 1", database = @ } }]
        freshness = [{ max-age = "1d", reverify.webhook = @, equals = { sql = "select 1", database = @ } }]
        heal.after-write.webhook = @
        fixer = { command = ["true"], env.A = @ }
        daemon.webhook-secret = @
        workers = { nats = @, password = @, token = @, nkey = @, credentials = @ }
        [notify]
        slack = @
        discord = @
        webhook = @
        heartbeat = @
        email = { server = "a.test", from = "a@@a.test", to = "a@@a.test", user = "u", password = @ }
    "#;
    const STORES: [&str; 3] = [
        "kind = 'wordpress'\nuser = 'u'\npassword = @",
        "kind = 'ghost'\nkey = @",
        "kind = 'rest'\npassword = @\nheaders.a = @\nwrite = {}\nfind = { url = 'a', id = '/a' }\n\
         read = { url = 'a', body = '/a', version.header = 'a' }",
    ];

    /// How many secrets the text names, and how many the walk finds.
    fn named_and_found(text: &str) -> (usize, usize) {
        let text = text.replace("@@", "AT").replace('@', "{ env = 'NAME' }").replace("AT", "@");
        let config: Config = toml::from_str(&text).unwrap();
        (text.matches("'NAME'").count(), config.secrets().len())
    }

    /// How many keys below this part of the schema take a secret.
    fn secret_keys(part: &Value, schema: &Value) -> usize {
        match (part, part["$ref"].as_str()) {
            (_, Some("#/$defs/Secret" | "#/$defs/Setting" | "#/$defs/Hook")) => 1,
            (_, Some(name)) => secret_keys(schema.pointer(&name[1..]).unwrap(), schema),
            (Value::Array(items), _) => items.iter().map(|item| secret_keys(item, schema)).sum(),
            (Value::Object(fields), _) => fields.values().map(|field| secret_keys(field, schema)).sum(),
            _ => 0,
        }
    }

    #[test]
    fn every_key_that_takes_a_secret_is_walked() {
        let stores = STORES.map(|store| named_and_found(&format!("[cms]\n{store}")));
        let mut total = 0;
        for (named, found) in stores.into_iter().chain([named_and_found(EVERY_KEY)]) {
            assert_eq!(named, found);
            total += found;
        }
        let schema = schemars::schema_for!(Config).to_value();
        assert_eq!(total, secret_keys(&schema["properties"], &schema), "add the new key to `Config::secrets`");
    }
}
