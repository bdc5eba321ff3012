//! The threads that parse pages and run the rules: one for each core, shared by all audits of the process.

use std::sync::LazyLock;

use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinHandle;

pub(crate) static THREAD_COUNT: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));

/// Only this runtime's blocking threads are used. A thread that finishes a page finds the next in that pool's queue,
/// and does not wait for a task to wake and hand it over.
static POOL: LazyLock<Runtime> = LazyLock::new(|| {
    let mut pool = Builder::new_current_thread();
    pool.max_blocking_threads(*THREAD_COUNT).thread_stack_size(sitemend_base::STACK_BYTES).thread_name("core");
    pool.build().expect("a runtime without drivers asks nothing of the system")
});

pub(crate) fn spawn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    POOL.spawn_blocking(work)
}
