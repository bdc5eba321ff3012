//! Judges a WordPress post that is about to be published. Start at [`PostReview::begin`].
//!
//! An error here may stop an author, and the last sweep cannot know a page that is new, or that nothing links to. So a
//! link that the sweep did not see is only a suspect. The caller asks the site about it, and [`PostReview::conclude`]
//! keeps it only if the site has called it dead.

mod findings;
mod wordpress_text;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};
use sitemend_audit::LinkVerdict;
use sitemend_base::address::without_fragment;
use sitemend_config::Config;
use sitemend_rules::findings::Severity;
use sitemend_rules::rule_file::Rule;
use sitemend_rules::{RuleSet, Slug};
use url::Url;

pub use self::findings::PostFinding;
use self::findings::{FieldLinter, is_judged};
use super::offline_site::OfflineSite;
use crate::addresses::same_page;

/// A post's texts, by the name of their field. `content` is its body, and the others are short pieces of HTML.
pub type PostFields = BTreeMap<String, String>;

/// The findings on a post, before the site has been asked about its links.
pub struct PostReview {
    findings: Vec<PostFinding>,
}

pub struct PostVerdict {
    /// New errors come first.
    pub findings: Vec<PostFinding>,
    /// The links that the last sweep did not see, and that the site gave no clear answer for.
    pub unverified: BTreeSet<Url>,
}

/// Whether a new finding of the rule is an error that a post's review reports.
pub(crate) fn is_refusable(rule: &Rule, rules: &RuleSet) -> bool {
    rule.file.severity == Severity::Error && is_judged(&rule.slug, rules)
}

impl PostReview {
    /// Checks the post that will be at `url`. `published` is the version that readers have now, if there is one.
    pub fn begin(
        config: &Config,
        rules: &RuleSet,
        url: &Url,
        fields: &PostFields,
        published: &PostFields,
    ) -> Result<Self> {
        let site = OfflineSite::open(config)?.suspecting_unseen_links();
        let linter = FieldLinter { rules, site: &site, url };
        let mut findings = linter.check(fields)?;
        if !findings.is_empty() {
            mark_old(&mut findings, &linter.check(published)?);
        }
        findings.sort_by_key(|one| (one.is_old, std::cmp::Reverse(one.severity), one.is_file));
        Ok(Self { findings })
    }

    /// Lists the addresses to ask the site about, the most pressing first.
    pub fn questions(&self) -> Vec<Url> {
        let mut seen = FxHashSet::default();
        let addresses = self.findings.iter().flat_map(|one| one.suspect.iter().chain(&one.leads_to));
        addresses.map(without_fragment).filter(|url| seen.insert(url.clone())).collect()
    }

    /// Gives the verdict. `answers` need not hold every one of the [`Self::questions`].
    pub fn conclude(self, answers: &FxHashMap<Url, LinkVerdict>) -> PostVerdict {
        let (mut findings, mut unverified) = (Vec::new(), BTreeSet::new());
        for mut finding in self.findings {
            if let Some(suspect) = &finding.suspect {
                match answers.get(suspect) {
                    Some(LinkVerdict::Dead { reason, .. }) => finding.message.clone_from(reason),
                    Some(LinkVerdict::Alive { .. } | LinkVerdict::Skipped(_)) => continue,
                    Some(LinkVerdict::Unverified(_)) | None => {
                        unverified.insert(suspect.clone());
                        continue;
                    }
                }
            }
            if let Some(new) = finding.leads_to.as_ref().map(without_fragment) {
                // A redirect is no proof: WordPress sends an unknown address to any post with a similar one.
                let is_same = |reached: &Url| same_page(without_fragment(reached).as_str(), new.as_str());
                match answers.get(&new) {
                    Some(LinkVerdict::Alive { status: 200, url }) if is_same(url) => {}
                    Some(LinkVerdict::Alive { .. } | LinkVerdict::Dead { .. }) => finding.drop_correction(),
                    _ => finding.doubt_correction(),
                }
            }
            findings.push(finding);
        }
        PostVerdict { findings, unverified }
    }
}

/// Marks what the published version has too. A text is old only as often as it was there. A link is old however often
/// it stands, since the editor may split one, or write it twice for one block.
fn mark_old(findings: &mut [PostFinding], published: &[PostFinding]) {
    let count = |findings: &[PostFinding]| {
        let mut counts = FxHashMap::<(Slug, String), usize>::default();
        for one in findings {
            *counts.entry((one.rule.clone(), one.key.clone())).or_default() += one.count;
        }
        counts
    };
    let (now, before) = (count(findings), count(published));
    for finding in findings {
        let identity = (finding.rule.clone(), finding.key.clone());
        let is_link = finding.rule.is_about_links();
        finding.is_old = before.get(&identity).is_some_and(|before| is_link || now[&identity] <= *before);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(path: &str) -> Url {
        Url::parse("https://example.com/").unwrap().join(path).unwrap()
    }

    fn review(fields: &[(&str, &str)], published: &[(&str, &str)]) -> PostReview {
        let folder = tempfile::tempdir().unwrap();
        let mut config = Config::for_site(url("/"));
        config.folder = folder.path().into();
        let [fields, published] = [fields, published]
            .map(|fields| fields.iter().map(|(name, text)| (name.to_string(), text.to_string())).collect());
        PostReview::begin(&config, &RuleSet::sample(""), &url("/new/"), &fields, &published).unwrap()
    }

    #[test]
    fn only_the_site_calls_a_link_dead() {
        let links = ["/fresh/", "/slow/", "/gone/#part", "/?p=7"].map(|path| format!("<a href='{path}'>x</a>"));
        let review = review(&[("content", &format!("<img src=/up.png alt=''>{}", links.concat()))], &[]);
        assert_eq!(review.questions(), ["/fresh/", "/slow/", "/gone/", "/?p=7", "/up.png"].map(url));
        let alive = |path| (url(path), LinkVerdict::Alive { status: 200, url: url(path) });
        let dead = LinkVerdict::Dead { reason: "410 Gone".into(), url: url("/gone/"), status: Some(410) };
        let answers = [alive("/fresh/"), alive("/?p=7"), alive("/up.png"), (url("/gone/"), dead)];
        let verdict = review.conclude(&answers.into_iter().collect());
        let found: Vec<_> = verdict.findings.iter().map(|one| (&*one.found, &*one.message)).collect();
        assert_eq!((found, verdict.unverified), (vec![("/gone/#part", "410 Gone")], BTreeSet::from([url("/slow/")])));
    }

    #[test]
    fn what_wordpress_completes_later_is_no_defect() {
        let content = "<a href='/new/'>a</a> <a href='2/'>b</a> <a href='/new/feed/'>c</a> <a href='?print=1'>d</a> \
            <a href='[home]/x'>e</a> <a href='{profile}'>f</a> [code lang=html]<a href='/é'>cafÃ©</a>[/code]";
        assert!(review(&[("content", content), ("title", ""), ("excerpt", "NaN reviews")], &[]).findings.is_empty());
    }

    #[test]
    fn a_defect_is_old_as_often_as_it_was_published() {
        let is_old = |now: &str| {
            let review = review(&[("content", now)], &[("excerpt", "A cafÃ© <a href=/gone/>x</a>")]);
            review.findings.iter().map(|one| one.is_old).collect::<Vec<_>>()
        };
        assert_eq!(is_old("<p>More.</p><p>A cafÃ© <a href=/gone/>x</a><a href=/gone/>y</a></p>"), [true, true]);
        assert_eq!(is_old("<p>A cafÃ© and a cafÃ©</p>"), [false]);
        assert_eq!(is_old("<a href=/gone/>x</a><a href=/lost/>y</a>"), [false, true]);
    }

    #[test]
    fn one_fix_repairs_every_copy_of_a_defect() {
        let title = "[code]é[/code] A cafÃ© by a cafÃ©";
        let review = review(&[("title", title)], &[]);
        let [finding] = &review.findings[..] else { panic!("there should be one finding") };
        let (fixed, _) = sitemend_page::edit::apply(title, [finding.edits.as_slice()]);
        assert_eq!((fixed.as_str(), finding.count), ("[code]é[/code] A café by a café", 2));
    }
}
