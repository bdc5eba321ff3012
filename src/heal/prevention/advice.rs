//! Which guard would stop a rule's defects before they are published.

use sitemend_config::Config;
use sitemend_rules::Slug;
use sitemend_rules::findings::GuardWeakness;

pub fn recommended_guard(rule: &Slug, kind: GuardWeakness, config: &Config) -> String {
    let gate = "`sitemend lint`, or the daemon's `lint` route";
    let guard = match rule {
        Slug::DeadLink => format!("check each draft's links with {gate}, and add a redirect whenever a page moves"),
        Slug::AbsoluteSelfLink => "run `sitemend lint --fix` on each draft, which makes such links relative".into(),
        Slug::EncodingArtifact => format!("refuse garbled drafts with {gate}, and make every import read UTF-8"),
        Slug::VocabDrift => format!("check each draft against the vocabulary with {gate}"),
        Slug::CounterSanity => "compute the number from its source of truth when the page is built".into(),
        Slug::Freshness => "verify the page on a timer that is shorter than its promise".into(),
        Slug::ReaderError => "run `sitemend audit` on a preview before each deploy".into(),
        Slug::Custom(_) => format!("check each draft for this rule with {gate}"),
    };
    match kind {
        GuardWeakness::Leak => {
            format!("Its guard let it through. Find the way of publishing that passes it by; there, {guard}.")
        }
        GuardWeakness::Gap => {
            let step = if config.prevention.partial.contains(rule) { "Widen its guard" } else { "Add a guard" };
            format!("{step}: {guard}. Then list it under `[prevention] covered`.")
        }
    }
}
