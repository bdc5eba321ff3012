//! Notices when it is the whole site that fails or refuses, so that this is said once and not for every page.

use std::collections::VecDeque;
use std::time::Instant;

use super::graph::{Id, State};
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
    /// The site's addresses that have failed, and when, until a request that began later works.
    unproven: VecDeque<(Id, Instant)>,
    /// Failures since a page last worked.
    streak: usize,
    doubts: usize,
    rebuffs: usize,
    last_rebuff: Option<Doubt>,
    /// Pages that answered with any kind of refusal, over the whole crawl.
    pub refused: usize,
}

impl Health {
    pub fn worked(&mut self, asked: Instant) {
        self.was_up(asked);
        (self.rebuffs, self.last_rebuff) = (0, None);
    }

    /// A slow answer from before an outage says nothing of what has failed since it was `asked` for.
    fn was_up(&mut self, asked: Instant) {
        let before = self.unproven.partition_point(|(_, failed)| *failed <= asked);
        self.unproven.drain(..before);
        (self.streak, self.doubts) = (0, 0);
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
        self.streak += 1;
        self.unproven.push_back((id, Instant::now()));
    }

    pub fn wants_control(&self, is_drained: bool) -> bool {
        self.streak >= FAILURES_BEFORE_CONTROL || is_drained && self.doubts >= LAST_FAILURES_BEFORE_CONTROL
    }

    /// Whether something has failed since the site was last known to be up.
    pub fn ends_in_failure(&self) -> bool {
        !self.unproven.is_empty()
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
        let asked = Instant::now();
        match self.crawler.fetch(start, ask).await.result {
            Ok(_) | Err(Miss::Skipped(_)) => {
                self.tally().health.was_up(asked);
                None
            }
            Err(Miss::Unverified(doubt)) if doubt.is_refusal() => Some(Halt::Refusing(doubt)),
            Err(miss) => Some(Halt::Down(miss)),
        }
    }

    /// What failed while the site was going away says nothing about those addresses. No task may be running.
    pub fn halt(&self, halt: &Halt) {
        let mut tally = self.tally();
        for (id, _) in std::mem::take(&mut tally.health.unproven) {
            let target = &mut tally.graph[id];
            if target.state.is_fault() || matches!(target.state, State::Missed { miss: Miss::Dead(_), .. }) {
                target.state = State::unverified("the whole site was failing when this was asked for");
            }
        }
        tally.fall_short(halt.to_string());
    }
}
