//! Notices when it is the whole site that fails or refuses, so that this is said once and not for every page.

use super::graph::Id;
use super::run::Run;
use crate::crawl::{Ask, Doubt, Miss, Reading, Standing};

/// Failures in a row before the start page is asked whether the site is still up.
const FAILURES_BEFORE_CONTROL: usize = 8;
/// At the end of the crawl fewer will do, not counting dead links.
const LAST_FAILURES_BEFORE_CONTROL: usize = 3;
/// Challenges and 429s in a row. They are aimed at the crawler, so no control is needed.
const REBUFFS_TO_STOP: usize = 5;

pub const HOW_TO_ALLOW: &str = "Let sitemend through the site's firewall or bot protection (by its user agent, or by a \
    secret in `[crawl] headers`), or lower `[crawl] rate`.";

#[derive(Debug, thiserror::Error)]
pub enum Halt {
    #[error("The site began to turn the crawler away ({0}), so the audit stopped early. {HOW_TO_ALLOW}")]
    Refusing(Doubt),
    #[error("The site stopped working ({0}, also on its start page), so the audit stopped early. Run it again later.")]
    Down(Miss),
}

#[derive(Default)]
pub struct Health {
    /// The site's addresses that have failed since a page last worked.
    streak: Vec<Id>,
    doubts: usize,
    rebuffs: usize,
    last_rebuff: Option<Doubt>,
    /// Pages that answered with any kind of refusal, over the whole crawl.
    pub refused: usize,
}

impl Health {
    pub fn worked(&mut self) {
        *self = Self { refused: self.refused, ..Self::default() };
    }

    pub fn failed(&mut self, id: Id, miss: &Miss, is_page: bool) {
        match miss {
            Miss::Skipped(_) => return,
            Miss::Dead(_) => {}
            Miss::Unverified(doubt) => {
                self.doubts += 1;
                self.refused += usize::from(is_page && doubt.is_refusal());
                match doubt {
                    Doubt::KeepsThrottling => self.rebuffs = REBUFFS_TO_STOP,
                    Doubt::Challenge(_) | Doubt::Status(429) | Doubt::Later(429, _) => self.rebuffs += 1,
                    _ => {}
                }
                if doubt.is_refusal() {
                    self.last_rebuff = Some(doubt.clone());
                }
            }
        }
        self.streak.push(id);
    }

    pub fn wants_control(&self, is_drained: bool) -> bool {
        self.streak.len() >= FAILURES_BEFORE_CONTROL || is_drained && self.doubts >= LAST_FAILURES_BEFORE_CONTROL
    }

    pub fn take_streak(&mut self) -> Vec<Id> {
        self.doubts = 0;
        std::mem::take(&mut self.streak)
    }
}

impl Run {
    /// A reason to stop, if the site has given one.
    pub async fn examine(&self, wants_control: bool) -> Option<Halt> {
        let rebuff = {
            let health = &self.tally().health;
            health.last_rebuff.clone().filter(|_| health.rebuffs >= REBUFFS_TO_STOP)
        };
        if let Some(doubt) = rebuff {
            return Some(Halt::Refusing(doubt));
        }
        let start = self.start.as_ref().filter(|_| wants_control)?;
        let ask = Ask { reading: Reading::Glance, standing: Standing::Listed, fresh: true, ..Ask::PAGE };
        match self.crawler.fetch(start, ask).await.result {
            Ok(_) | Err(Miss::Skipped(_)) => {
                self.tally().health.take_streak();
                None
            }
            Err(Miss::Unverified(doubt)) if doubt.is_refusal() => Some(Halt::Refusing(doubt)),
            Err(miss) => Some(Halt::Down(miss)),
        }
    }
}
