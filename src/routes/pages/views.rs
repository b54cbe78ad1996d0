//! The pages that only show.

use actix_web::{HttpRequest, HttpResponse, http::StatusCode, web::Path};
use sentinel_domain::{InvestigationId, lifecycle::Status};
use sentinel_store::{MAX_PAGE, Selection};

use super::{
    guard::{Setback, fields},
    respond,
};
use crate::{
    dashboard::{self, Dossier, Listing, Reader, Supervision},
    routes::{Shared, investigations::Filter, modes},
};

const PAGE: usize = 25;

type Page = Result<HttpResponse, Setback>;

pub async fn list(reader: Reader, service: Shared, request: HttpRequest) -> Page {
    let filter: Filter = fields(request.query_string())?;
    let (mut selection, cursor) = (filter.selection()?, filter.cursor());
    let mut waiting = Vec::new();
    if selection.status.is_none() {
        if cursor.is_none() {
            let those = Selection { status: Some(Status::WaitingForApproval), ..selection.clone() };
            waiting = service.list(&those, None, MAX_PAGE).await?.investigations;
        }
        selection.except = Some(Status::WaitingForApproval);
    }
    let page = service.list(&selection, cursor, PAGE).await?;
    let offers = service.playground.as_ref().map(|playground| playground.offers()).unwrap_or_default();
    let listing = Listing { selection, is_first: cursor.is_none(), waiting, page, offers };
    Ok(respond(StatusCode::OK, dashboard::list(&reader, listing)))
}

pub async fn investigation(reader: Reader, service: Shared, id: Path<InvestigationId>) -> Page {
    Ok(respond(StatusCode::OK, dashboard::investigation(&reader, &dossier(&service, &id).await?)))
}

pub async fn post_mortem(reader: Reader, service: Shared, id: Path<InvestigationId>) -> Page {
    Ok(respond(StatusCode::OK, dashboard::post_mortem(&reader, &dossier(&service, &id).await?)))
}

pub async fn supervision(reader: Reader, service: Shared) -> Page {
    let supervision = Supervision {
        tree: service.supervised().tree().await,
        modes: modes::overview(&service).await.ok(),
        half_configured: service.preflights.incomplete(),
        is_demo: service.playground.is_some(),
    };
    Ok(respond(StatusCode::OK, dashboard::supervision(&reader, &supervision)))
}

async fn dossier(service: &Shared, id: &InvestigationId) -> Result<Dossier, Setback> {
    let runtime = service.runtime_of(id);
    let (positions, history): (Vec<_>, Vec<_>) = runtime.store().events_after(id, 0).await?.into_iter().unzip();
    let status = runtime.status_from(id, &history).await?;
    let holder = match status.rollback_request().map(|it| &it.request.investigation_id) {
        // Retention may have deleted it.
        Some(holder) if holder != id => runtime.status(holder).await.ok(),
        _ => None,
    };
    Ok(Dossier {
        status,
        holder,
        history,
        position: positions.last().copied().unwrap_or_default(),
        scenario: service.playground.as_ref().and_then(|playground| playground.find(id)).map(|(name, _)| name),
    })
}
