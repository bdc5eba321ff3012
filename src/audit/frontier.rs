//! What is asked for next. Each host has its own queue, so that a slow one holds up no other.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use sitemend_crawl::OTHER_HOST_CONCURRENCY;

use crate::graph::Id;

/// Requests to all other hosts together.
const MAX_ELSEWHERE: usize = 64;

/// One of the site's own queues, in the order in which they are served.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Queue {
    /// Failing pages on their second chance. They go one at a time, in case it was the crawl that overloaded them.
    Rechecks,
    /// Addresses that cost none of the page budget.
    Checks,
    Pages,
    /// Pages that so far only a sitemap names.
    Listed,
}

/// Whose turn a running job is using.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    Own(Queue),
    Elsewhere(usize),
}

#[derive(Default)]
struct Host {
    waiting: VecDeque<Id>,
    running: usize,
}

#[derive(Default)]
pub struct Frontier {
    own: [VecDeque<Id>; 4],
    /// How many of the site's addresses may be in hand at once. This bounds the bodies in memory.
    width: usize,
    running: [usize; 4],
    hosts: Vec<Host>,
    host_indexes: FxHashMap<Box<str>, usize>,
    /// Hosts that may have a job to start.
    ready: VecDeque<usize>,
    running_elsewhere: usize,
}

impl Frontier {
    pub fn new(width: usize) -> Self {
        Self { width, ..Self::default() }
    }

    pub fn push(&mut self, queue: Queue, id: Id) {
        self.own[queue as usize].push_back(id);
    }

    pub fn push_elsewhere(&mut self, host: &str, id: Id) {
        let index = *self.host_indexes.entry(host.into()).or_insert_with(|| {
            self.hosts.push(Host::default());
            self.hosts.len() - 1
        });
        self.hosts[index].waiting.push_back(id);
        self.ready.push_back(index);
    }

    /// `budget` is how many more pages may be read. Each running page holds one of them until it ends.
    pub fn next(&mut self, budget: usize) -> Option<(Id, Lane)> {
        self.next_elsewhere().or_else(|| self.next_own(budget))
    }

    fn next_own(&mut self, budget: usize) -> Option<(Id, Lane)> {
        let [rechecks, checks, pages, listed] = self.running;
        let has_room = |queue: &Queue| match queue {
            _ if rechecks + checks + pages + listed >= self.width => false,
            Queue::Rechecks => rechecks == 0,
            Queue::Checks => true,
            Queue::Pages | Queue::Listed => pages + listed < budget,
        };
        let mut queues = [Queue::Rechecks, Queue::Checks, Queue::Pages, Queue::Listed].into_iter().filter(has_room);
        let (id, queue) = queues.find_map(|queue| Some((self.own[queue as usize].pop_front()?, queue)))?;
        self.running[queue as usize] += 1;
        Some((id, Lane::Own(queue)))
    }

    fn next_elsewhere(&mut self) -> Option<(Id, Lane)> {
        while self.running_elsewhere < MAX_ELSEWHERE {
            let index = self.ready.pop_front()?;
            let host = &mut self.hosts[index];
            if host.running < OTHER_HOST_CONCURRENCY
                && let Some(id) = host.waiting.pop_front()
            {
                host.running += 1;
                self.running_elsewhere += 1;
                return Some((id, Lane::Elsewhere(index)));
            }
        }
        None
    }

    pub fn release(&mut self, lane: Lane) {
        match lane {
            Lane::Own(queue) => self.running[queue as usize] -= 1,
            Lane::Elsewhere(index) => {
                self.hosts[index].running -= 1;
                self.running_elsewhere -= 1;
                self.ready.push_back(index);
            }
        }
    }
}
