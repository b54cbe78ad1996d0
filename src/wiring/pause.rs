//! A gate that takes its time.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use sentinel_domain::Failure;
use sentinel_providers::gate::{Gate, Reply, Request};

pub fn with_pause(gate: Arc<dyn Gate>, pause: Duration) -> Arc<dyn Gate> {
    if pause.is_zero() { gate } else { Arc::new(Paused { gate, pause }) }
}

struct Paused {
    gate: Arc<dyn Gate>,
    pause: Duration,
}

#[async_trait]
impl Gate for Paused {
    async fn run(&self, request: Request) -> Result<Reply, Failure> {
        tokio::time::sleep(self.pause).await;
        self.gate.run(request).await
    }
}
