//! Work that takes a core for a while, kept off the actors' thread.

use std::{
    num::NonZeroUsize,
    sync::{LazyLock, Once},
    thread,
};

use sentinel_domain::lifecycle::Phase;
use tokio::sync::Semaphore;

/// More threads than cores would finish no sooner, and would crowd out those that answer requests.
static ORDINARY: LazyLock<Semaphore> = LazyLock::new(one_for_each_core);
static URGENT: LazyLock<Semaphore> = LazyLock::new(one_for_each_core);

fn one_for_each_core() -> Semaphore {
    Semaphore::new(thread::available_parallelism().map_or(1, NonZeroUsize::get))
}

tokio::task_local! {
    /// That of the tool call under way, so that no tool has to pass it on.
    pub(crate) static PHASE: Phase;
}

/// Readies the analysis on a spare thread, once. Call it when an Investigation is sure to come.
pub fn prepare() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| drop(thread::Builder::new().spawn(sentinel_analysis::logs::prepare)));
}

/// Urgent work waits for no other kind. A panic reaches the caller.
pub async fn compute<T: Send + 'static>(is_urgent: bool, work: impl FnOnce() -> T + Send + 'static) -> T {
    let core = if is_urgent { &URGENT } else { &ORDINARY }.acquire().await;
    let work = move || {
        let _core = core;
        work()
    };
    match tokio::task::spawn_blocking(work).await.map_err(|it| it.try_into_panic()) {
        Ok(output) => output,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // Only a runtime that is shutting down cancels the task. That is no result to record.
        Err(Err(_)) => std::future::pending().await,
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn while_every_core_is_taken_only_urgent_work_runs() {
        let all = ORDINARY.acquire_many(thread::available_parallelism().unwrap().get() as u32).await.unwrap();
        let mut waiting = Box::pin(compute(false, || 1));
        assert_eq!(waiting.as_mut().now_or_never(), None);
        assert_eq!(compute(true, || 2).await, 2);
        assert_eq!(waiting.as_mut().now_or_never(), None);
        drop(all);
        assert_eq!(waiting.await, 1);
    }
}
