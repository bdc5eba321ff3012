//! Runs work that blocks, such as disk or ledger access, without stalling other tasks.

use tokio::runtime::Handle;
use tokio::task::JoinError;

/// The work panicked, or the process is shutting down.
#[derive(Debug, thiserror::Error)]
#[error("sitemend failed; please report this")]
pub struct BlockingTaskFailed(#[from] JoinError);

/// Runs `work` on a thread of its own. It runs to its end even if the caller stops waiting, and a panic costs that work
/// only.
pub async fn run_blocking<T, E>(work: impl FnOnce() -> Result<T, E> + Send + 'static) -> Result<T, E>
where
    T: Send + 'static,
    E: From<BlockingTaskFailed> + Send + 'static,
{
    tokio::task::spawn_blocking(work).await.map_err(BlockingTaskFailed)?
}

/// Calls [`run_blocking`] for work that both blocks and awaits. Its future need not be `Send`.
pub async fn run_blocking_async<T, F>(work: impl FnOnce() -> F + Send + 'static) -> anyhow::Result<T>
where
    T: Send + 'static,
    F: Future<Output = anyhow::Result<T>>,
{
    run_blocking(move || Handle::current().block_on(work())).await
}
