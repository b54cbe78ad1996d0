//! Serves many callers with one statement: whoever asks while one batch is under way is in the next.

use tokio::{
    sync::{mpsc, oneshot},
    task::yield_now,
};

use crate::{StoreError, database::Database, error::Result};

/// Keeps a statement well within a database's limit on parameters.
const MOST_IN_A_BATCH: usize = 256;
/// Beyond this many, a caller is refused at once.
const MOST_WAITING: usize = 4096;

pub trait Serve: Send + 'static {
    type Question: Send + 'static;
    type Answer: Send + 'static;

    /// Gives one answer for each question, in their order.
    fn serve(&mut self, questions: Vec<Self::Question>) -> impl Future<Output = Result<Vec<Self::Answer>>> + Send;
}

type Asked<S> = (<S as Serve>::Question, oneshot::Sender<Result<<S as Serve>::Answer>>);

pub struct Batches<S: Serve>(mpsc::Sender<Asked<S>>);

impl<S: Serve> Batches<S> {
    /// Serves until the last clone is dropped.
    pub fn start(database: &Database, server: S) -> Self {
        let (sender, waiting) = mpsc::channel(MOST_WAITING);
        database.spawn(serve(waiting, server));
        Self(sender)
    }

    pub async fn ask(&self, question: S::Question) -> Result<S::Answer> {
        let (caller, answer) = oneshot::channel();
        self.0.try_send((question, caller)).map_err(|refusal| match refusal {
            mpsc::error::TrySendError::Full(_) => StoreError::Overloaded,
            mpsc::error::TrySendError::Closed(_) => StoreError::Closed,
        })?;
        answer.await.unwrap_or(Err(StoreError::Closed))
    }
}

async fn serve<S: Serve>(mut waiting: mpsc::Receiver<Asked<S>>, mut server: S) {
    let (mut batch, mut untold) = (Vec::new(), Vec::new());
    loop {
        if waiting.is_empty() {
            tell(&mut untold);
        }
        if waiting.recv_many(&mut batch, MOST_IN_A_BATCH).await == 0 {
            return;
        }
        let (questions, mut callers): (Vec<_>, Vec<_>) = batch.drain(..).unzip();
        // The database gets this batch before the last one's callers are woken. Otherwise they take the core that
        // it has just left, it waits behind them, and the two take turns where they could work side by side.
        let tell_the_last = async {
            yield_now().await;
            tell(&mut untold);
        };
        match tokio::join!(server.serve(questions), tell_the_last).0 {
            Ok(answers) => untold.extend(callers.into_iter().zip(answers)),
            Err(error) => {
                // Those who waited through this failure are spared the wait for their own.
                if matches!(error, StoreError::Busy | StoreError::Unreachable(_)) {
                    callers.extend(std::iter::from_fn(|| waiting.try_recv().ok()).map(|(_, caller)| caller));
                }
                callers.into_iter().for_each(|caller| drop(caller.send(Err(error.clone()))));
            }
        }
    }
}

/// A caller may have gone, which changes nothing.
fn tell<A>(answers: &mut Vec<(oneshot::Sender<Result<A>>, A)>) {
    answers.drain(..).for_each(|(caller, answer)| drop(caller.send(Ok(answer))));
}

impl<S: Serve> Clone for Batches<S> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<S: Serve> std::fmt::Debug for Batches<S> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Batches")
    }
}
