//! A mailbox with a real bound. actix's own capacity is per sender, and so bounds nothing.

use std::sync::Arc;

use actix::{Actor, Addr, Context, Handler, Message};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

pub(crate) struct Mailbox<A: Actor> {
    address: Addr<A>,
    places: Arc<Semaphore>,
    capacity: usize,
}

/// A message and its place in the mailbox. A handler that keeps `place` bounds its work in flight too.
pub(crate) struct Letter<M> {
    pub message: M,
    pub place: OwnedSemaphorePermit,
}

impl<M> Message for Letter<M> {
    type Result = ();
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Undelivered {
    Full,
    /// The actor stopped, before or after it got the message.
    Gone,
}

impl<A: Actor<Context = Context<A>>> Mailbox<A> {
    pub fn new(address: Addr<A>, capacity: usize) -> Self {
        Self { address, places: Arc::new(Semaphore::new(capacity)), capacity }
    }

    /// Another way to the same actor, with places of its own.
    pub fn sibling(&self, capacity: usize) -> Self {
        Self::new(self.address.clone(), capacity)
    }

    pub fn depth(&self) -> usize {
        self.capacity - self.places.available_permits()
    }

    /// Delivers now, or not at all.
    pub fn post<M: Send + 'static>(&self, message: M) -> Result<(), Undelivered>
    where
        A: Handler<Letter<M>>,
    {
        let place = Arc::clone(&self.places).try_acquire_owned().map_err(|_| Undelivered::Full)?;
        self.deliver(Letter { message, place })
    }

    /// Waits for a place, then for the reply.
    pub async fn ask<M: Send + 'static, R>(
        &self,
        message: impl FnOnce(oneshot::Sender<R>) -> M,
    ) -> Result<R, Undelivered>
    where
        A: Handler<Letter<M>>,
    {
        let place = Arc::clone(&self.places).acquire_owned().await.map_err(|_| Undelivered::Gone)?;
        let (reply, replied) = oneshot::channel();
        self.deliver(Letter { message: message(reply), place })?;
        replied.await.map_err(|_| Undelivered::Gone)
    }

    #[expect(clippy::disallowed_methods, reason = "the letter holds a place, which is the bound")]
    fn deliver<M: Send + 'static>(&self, letter: Letter<M>) -> Result<(), Undelivered>
    where
        A: Handler<Letter<M>>,
    {
        if !self.address.connected() {
            return Err(Undelivered::Gone);
        }
        self.address.do_send(letter);
        Ok(())
    }
}

impl<A: Actor> Clone for Mailbox<A> {
    fn clone(&self) -> Self {
        Self { address: self.address.clone(), places: Arc::clone(&self.places), capacity: self.capacity }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::child::{Child, Ending, Exit};

    struct Fragile(#[expect(dead_code, reason = "it never ends well")] Ending<()>);

    impl Actor for Fragile {
        type Context = Context<Self>;
    }

    impl Handler<Letter<()>> for Fragile {
        type Result = ();

        fn handle(&mut self, _: Letter<()>, _: &mut Context<Self>) {
            panic!("asked to");
        }
    }

    #[test]
    fn the_bound_holds_across_senders_and_a_panic_frees_every_place() {
        actix::System::new().block_on(async {
            let (child, exit) = Child::start(16, |_, ending| Fragile(ending));
            let admitted = (0..10_000).filter(|_| child.mailbox.clone().post(()).is_ok()).count();
            assert_eq!((admitted, child.mailbox.post(())), (16, Err(Undelivered::Full)));

            assert!(matches!(exit.await, Exit::Crashed(reason) if reason.as_str() == "asked to"));
            assert_eq!((child.mailbox.depth(), child.mailbox.post(())), (0, Err(Undelivered::Gone)));
        });
    }
}
