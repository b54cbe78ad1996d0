//! From a catalog's events to Investigations: one for each failure, however often it is told.

use std::{sync::Arc, time::Duration};

use chrono::Utc;
use sentinel_domain::{
    Digest, InvestigationId,
    data::{Asset, Signal, Streak},
    text,
    trigger::{Alert, Trigger},
};
use sentinel_providers::datahub::{
    DataHub,
    events::{News, What},
};
use sentinel_store::StoreError;
use tokio::time::sleep;

use crate::Runtime;

const OFFSET: &str = "datahub/offset";
const POLL_EVERY: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

impl Runtime {
    /// Gives the Investigation of the failure that it tells of, if it tells of one. `investigated` is what becomes of a
    /// new one's signal and alert.
    pub async fn follow_news(
        &self,
        News { asset, at, what }: News,
        investigated: impl Fn(Signal, Alert) -> (Signal, Alert),
    ) -> Result<Option<InvestigationId>, StoreError> {
        let (now, name) = (Utc::now(), Asset::of(&asset));
        let at = at.map_or(now, |at| at.min(now));
        let (failure, title, assertion) = match what {
            What::Checked { assertion, passed } => {
                let key = format!("datahub/streak/{}", Digest::of(&(&asset, &assertion)).short(32));
                let since =
                    self.store().revise_cursor(&key, move |streak: &mut Streak| streak.take(at, passed)).await?;
                let Some(since) = since else { return Ok(None) };
                (Digest::of(&(&asset, &assertion, since)), text!("An assertion on {name} failed"), Some(assertion))
            }
            // Each column of one change has an event, and they share its time.
            What::ColumnChanged { .. } => {
                (Digest::of(&(&asset, at.timestamp())), text!("The schema of {name} changed"), None)
            }
            What::IncidentRaised { incident } => {
                (Digest::of(&incident), text!("An incident was raised on {name}"), None)
            }
        };
        let signal = Signal { id: failure.id("data").into(), asset, assertion };
        let (signal, alert) = investigated(signal, Alert { title, at, service: None, namespace: None, signal: None });
        Ok(Some(self.admit(Trigger::Data(signal), alert, None).await?.id))
    }

    /// The offset is stored only once all before it is, so a crash can repeat an event and cannot lose one.
    pub async fn keep_polling(&self, datahub: Arc<DataHub>) {
        let mut pause = POLL_EVERY;
        loop {
            match self.poll(&datahub).await {
                Ok(true) => continue,
                Ok(false) => pause = POLL_EVERY,
                Err(error) => {
                    tracing::warn!(%error, "DataHub's events could not be polled");
                    pause = (pause * 2).min(LONGEST_PAUSE);
                }
            }
            sleep(pause).await;
        }
    }

    /// Gives whether more is waiting.
    async fn poll(&self, datahub: &DataHub) -> Result<bool, Box<dyn std::error::Error>> {
        let offset: Option<String> = self.store().cursor(OFFSET).await?;
        let polled = datahub.poll(offset.as_deref()).await?;
        for news in polled.news {
            self.follow_news(news, |signal, alert| (signal, alert)).await?;
        }
        let has_moved = offset.as_ref() != Some(&polled.offset);
        if has_moved {
            // Another node may have got further meanwhile.
            let advance = move |stored: &mut Option<String>| {
                if *stored == offset {
                    *stored = Some(polled.offset);
                }
            };
            self.store().revise_cursor(OFFSET, advance).await?;
        }
        Ok(has_moved && polled.has_more)
    }
}
