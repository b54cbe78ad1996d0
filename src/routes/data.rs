//! DataHub's events, from whatever forwards them. Each failure is stored before it is acknowledged.

use actix_web::{HttpResponse, web::Payload};
use sentinel_domain::data::Signal;
use sentinel_providers::datahub::events;

use super::{Problem, Shared, auth::AlertSender, body, triggers::Taken};

pub async fn datahub(_: AlertSender, service: Shared, payload: Payload) -> Result<HttpResponse, Problem> {
    let news = events::parse(&body::bytes(payload, events::MAX_BODY_BYTES).await?).map_err(Problem::malformed)?;
    let ignored = |reason: &str| Ok(Taken::Ignored { ignored: true, reason: Some(reason.to_owned()) }.reply());
    if service.runtime.sources().catalog.is_none() {
        return ignored("DataHub is not configured");
    }
    let investigated = |signal: Signal, alert| match service.replayed_signal.clone().zip(service.replayed_alert.clone())
    {
        Some((replayed, alert)) => (Signal { id: signal.id, ..replayed }, alert),
        None => (signal, alert),
    };
    let mut ids = Vec::new();
    for news in news {
        let id = service
            .runtime
            .follow_news(news, investigated)
            .await
            .map_err(|error| Problem::from(error).for_a_sender())?;
        ids.extend(id.filter(|id| !ids.contains(id)));
    }
    match ids.first() {
        Some(first) => Ok(Taken::Stored { investigation_id: first.clone(), investigation_ids: ids }.reply()),
        None => ignored("it tells of no new failure of a dataset"),
    }
}
