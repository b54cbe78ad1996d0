//! An actor whose task its parent owns, so that the parent learns of a panic and takes the child with it when it goes.

use std::any::Any;

use actix::{Actor, ActorContext, AsyncContext, Context};
use sentinel_domain::Redacted;
use tokio::{sync::oneshot, task::AbortHandle};
use tracing::Instrument;

use crate::mailbox::Mailbox;

pub(crate) struct Child<A: Actor> {
    pub mailbox: Mailbox<A>,
    task: AbortOnDrop,
}

pub(crate) struct AbortOnDrop(pub AbortHandle);

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        self.0.abort();
    }
}

pub(crate) enum Exit<T> {
    Ended(T),
    Crashed(Redacted),
}

/// How a child says that it has finished. Stopping in any other way is a crash.
pub(crate) struct Ending<T>(Option<oneshot::Sender<T>>);

impl<T> Ending<T> {
    pub fn end(&mut self, outcome: T, context: &mut impl ActorContext) {
        if let Some(sender) = self.0.take() {
            // A parent that no longer listens is about to abort this child anyway.
            let _ = sender.send(outcome);
        }
        context.stop();
    }
}

impl<A: Actor<Context = Context<A>>> Child<A> {
    pub fn stop(&self) {
        self.task.0.abort();
    }

    /// Starts the actor on this thread, and gives the future of its exit.
    pub fn start<T: 'static, F: FnOnce(Mailbox<A>, Ending<T>) -> A>(
        capacity: usize,
        actor: F,
    ) -> (Self, impl Future<Output = Exit<T>> + use<A, T, F>) {
        let context = Context::new();
        let mailbox = Mailbox::new(context.address(), capacity);
        let (ending, ended) = oneshot::channel();
        let task = actix::spawn(context.into_future(actor(mailbox.clone(), Ending(Some(ending)))).in_current_span());
        let child = Self { mailbox, task: AbortOnDrop(task.abort_handle()) };
        let exit = async move {
            let panic = task.await.err().and_then(|error| error.try_into_panic().ok());
            match (panic, ended.await) {
                (Some(panic), _) => Exit::Crashed(panic_message(panic.as_ref())),
                (None, Ok(outcome)) => Exit::Ended(outcome),
                (None, Err(_)) => Exit::Crashed("it stopped unasked".into()),
            }
        };
        (child, exit)
    }
}

pub(crate) fn panic_message(panic: &(dyn Any + Send)) -> Redacted {
    let message = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref::<&str>().copied());
    Redacted::at_most(200, message.unwrap_or("it panicked"))
}
