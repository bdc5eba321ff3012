//! The frontier: the addresses that wait to be requested.
//!
//! Each host has its own queue, so that a slow one holds up no other.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use crate::OTHER_HOST_CONCURRENCY;
use crate::link_graph::UrlId;

/// At most so many requests run to all other hosts together.
const MAX_EXTERNAL_REQUESTS: usize = 64;

/// One of the site's own queues, in the order in which they are served.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SiteQueue {
    /// Failing pages on their second chance. They go one at a time, in case it was the crawl that overloaded them.
    Rechecks,
    /// Addresses that cost none of the page budget.
    Checks,
    Pages,
    /// Pages that so far only a sitemap names.
    Listed,
}

/// The place that a running job takes up. It must be [released](Frontier::release) when the job ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrontierSlot {
    Site(SiteQueue),
    OtherHost(usize),
}

#[derive(Default)]
struct HostQueue {
    waiting: VecDeque<UrlId>,
    running: usize,
}

#[derive(Default)]
pub struct Frontier {
    site_queues: [VecDeque<UrlId>; 4],
    /// How many of the site's addresses may be visited at once. This bounds the bodies in memory.
    max_running: usize,
    running: [usize; 4],
    hosts: Vec<HostQueue>,
    host_indexes: FxHashMap<Box<str>, usize>,
    /// The hosts that may have a job to start.
    ready: VecDeque<usize>,
    running_external: usize,
}

impl Frontier {
    pub fn new(max_running: usize) -> Self {
        Self { max_running, ..Self::default() }
    }

    pub fn push(&mut self, queue: SiteQueue, id: UrlId) {
        self.site_queues[queue as usize].push_back(id);
    }

    pub fn waiting_on_site(&self) -> usize {
        self.site_queues.iter().map(VecDeque::len).sum()
    }

    pub fn push_external(&mut self, host: &str, id: UrlId) {
        let index = *self.host_indexes.entry(host.into()).or_insert_with(|| {
            self.hosts.push(HostQueue::default());
            self.hosts.len() - 1
        });
        self.hosts[index].waiting.push_back(id);
        self.ready.push_back(index);
    }

    /// Returns the next address that there is room for. `budget` is how many more pages may be read, and each running
    /// page and each recheck holds one of them until it ends.
    pub fn pop(&mut self, budget: usize) -> Option<(UrlId, FrontierSlot)> {
        self.next_external().or_else(|| self.next_on_site(budget))
    }

    fn next_on_site(&mut self, budget: usize) -> Option<(UrlId, FrontierSlot)> {
        let [rechecks, checks, pages, listed] = self.running;
        let reserved = rechecks + self.site_queues[SiteQueue::Rechecks as usize].len();
        let has_room = |queue: &SiteQueue| match queue {
            _ if rechecks + checks + pages + listed >= self.max_running => false,
            SiteQueue::Rechecks => rechecks == 0,
            SiteQueue::Checks => true,
            SiteQueue::Pages | SiteQueue::Listed => reserved + pages + listed < budget,
        };
        let mut queues =
            [SiteQueue::Rechecks, SiteQueue::Checks, SiteQueue::Pages, SiteQueue::Listed].into_iter().filter(has_room);
        let (id, queue) = queues.find_map(|queue| Some((self.site_queues[queue as usize].pop_front()?, queue)))?;
        self.running[queue as usize] += 1;
        Some((id, FrontierSlot::Site(queue)))
    }

    fn next_external(&mut self) -> Option<(UrlId, FrontierSlot)> {
        while self.running_external < MAX_EXTERNAL_REQUESTS {
            let index = self.ready.pop_front()?;
            let host = &mut self.hosts[index];
            if host.running < OTHER_HOST_CONCURRENCY
                && let Some(id) = host.waiting.pop_front()
            {
                host.running += 1;
                self.running_external += 1;
                return Some((id, FrontierSlot::OtherHost(index)));
            }
        }
        None
    }

    pub fn release(&mut self, slot: FrontierSlot) {
        match slot {
            FrontierSlot::Site(queue) => self.running[queue as usize] -= 1,
            FrontierSlot::OtherHost(index) => {
                self.hosts[index].running -= 1;
                self.running_external -= 1;
                self.ready.push_back(index);
            }
        }
    }
}
