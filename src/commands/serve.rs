//! `sentinel serve`

use std::{
    net::{TcpListener, ToSocketAddrs},
    path::PathBuf,
};

use actix_web::{App, HttpServer, web};
use sentinel_actors::Runtime;
use sentinel_domain::{figure::listed, lifecycle::Mode};
use sentinel_engine::{Pace, Policy};
use sentinel_store::Store;

use crate::{
    config::{self, Config, Environment},
    fault::Fault,
    preflight::Preflights,
    rehearsal::Rehearsal,
    routes::{self, Service},
    scenario::Scenario,
    wiring::{Installation, with_posted_changes},
};

const USUAL_ADDRESS: &str = "127.0.0.1:8080";

/// How long requests under way may take to finish on SIGTERM. Investigations resume from the store in any case.
const SHUTDOWN_SECONDS: u64 = 5;

#[derive(clap::Args)]
pub struct Arguments {
    /// The configuration file [default: SENTINEL_CONFIG]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The address to listen on [default: 127.0.0.1:8080]
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// Let a scenario's replay stand in for every provider but the configured clusters, in live mode
    #[arg(long)]
    scenario: Option<PathBuf>,
}

pub async fn run(arguments: Arguments) -> Result<(), Fault> {
    let (config, environment) = (Config::load(arguments.config.as_deref())?, Environment::read()?);
    let bundle = arguments.scenario.map(|name| Scenario::find(&name)?.load()).transpose()?;
    let listener = bind(arguments.listen.as_deref().or(config.listen.as_deref()).unwrap_or(USUAL_ADDRESS))?;
    let address = listener.local_addr().map_err(Fault::failed)?;
    let store = Store::open(&config::database_url()?).await?;

    let live = || Policy { is_one_of_many: true, ..Policy::new(Mode::DryRun, Pace::Live) };
    let policy = bundle.as_deref().map_or_else(live, Rehearsal::whole_loop);
    let replayed_alert = bundle.as_ref().map(|bundle| bundle.alert.clone());
    let Installation { sources, adapters, catalogue, postgres, installs, preflights, .. } = match bundle {
        Some(bundle) => Installation::replayed(&config, &environment, &store, bundle).await?,
        None => Installation::live(&config, &environment, Some(&store)).await?,
    };
    warn_of_what_is_missing(&environment, &preflights);
    if let Some(postgres) = postgres {
        actix::spawn(async move { postgres.keep_sampling().await });
    }
    let sources = with_posted_changes(sources, &store);
    let runtime = Runtime::start(store.clone(), sources, adapters, config.policy(policy), config.limits());
    let filters = config.incidents;
    let service =
        web::Data::new(Service { runtime, environment, catalogue, filters, installs, preflights, replayed_alert });

    let server = HttpServer::new(move || App::new().app_data(service.clone()).configure(routes::configure));
    let server = server.shutdown_timeout(SHUTDOWN_SECONDS).listen(listener).map_err(Fault::failed)?.run();
    tracing::info!("listening on http://{address}");
    server.await.map_err(Fault::failed)?;
    Ok(store.close().await?)
}

fn bind(address: &str) -> Result<TcpListener, Fault> {
    let unusable = |error| Fault::unusable(format!("{address:?} is not an address such as {USUAL_ADDRESS}: {error}"));
    let candidates: Vec<_> = address.to_socket_addrs().map_err(unusable)?.collect();
    TcpListener::bind(candidates.as_slice())
        .map_err(|error| Fault::failed(format!("cannot listen on {address}: {error}")))
}

fn warn_of_what_is_missing(environment: &Environment, preflights: &Preflights) {
    if environment.operator_token.is_none() {
        tracing::warn!("SENTINEL_API_TOKEN is not set, so only personal tokens are accepted");
    }
    if environment.pagerduty_webhook_secret.is_none() {
        let effect = if environment.is_production { "refused" } else { "accepted unsigned" };
        tracing::warn!("PAGERDUTY_WEBHOOK_SECRET is not set, so PagerDuty webhooks are {effect}");
    }
    for problem in preflights.incomplete() {
        tracing::warn!("{problem}");
    }
    match preflights.in_use().as_slice() {
        [] => tracing::warn!(
            "no source is configured, so Investigations will find no Evidence; try --scenario golden_path, or see docs/setup.md"
        ),
        names => tracing::info!("using {}", listed(names)),
    }
}
