//! Spreads `lint`'s work over the cores, and lets it wait for git and the network though it is not asynchronous.

use std::panic::resume_unwind;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, Builder};

use anyhow::Result;
use sitemend_base::STACK_BYTES;

/// Maps the items on all cores, and keeps their order.
pub(super) fn in_parallel<'i, Item: Sync, Output: Send>(
    items: &'i [Item],
    work: impl Fn(&'i Item) -> Output + Sync,
) -> Vec<Output> {
    let next = AtomicUsize::new(0);
    let take_turns = || {
        let turns = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        turns.map_while(|index| Some((index, work(items.get(index)?)))).collect::<Vec<_>>()
    };
    let threads = thread::available_parallelism().map_or(1, usize::from).min(items.len());
    let mut done = thread::scope(|scope| {
        // If the system refuses a thread, the others do its share.
        let start = |_| Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, take_turns).ok();
        let others: Vec<_> = (1..threads).filter_map(start).collect();
        let mut done = take_turns();
        for other in others {
            done.extend(other.join().unwrap_or_else(|panic| resume_unwind(panic)));
        }
        done
    });
    done.sort_unstable_by_key(|(index, _)| *index);
    done.into_iter().map(|(_, output)| output).collect()
}

/// Runs asynchronous work on a thread of its own, as the caller may be inside a runtime.
pub(super) fn block_on<T: Send>(work: impl AsyncFnOnce() -> Result<T> + Send) -> Result<T> {
    let run = || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let result = runtime.block_on(work());
        // A DNS lookup cannot be cancelled, and must not hold up the report.
        runtime.shutdown_background();
        result
    };
    thread::scope(|scope| {
        let running = Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, run)?;
        running.join().unwrap_or_else(|panic| resume_unwind(panic))
    })
}
