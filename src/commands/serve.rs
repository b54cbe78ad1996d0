//! `sentinel serve`

use std::{
    net::{TcpListener, ToSocketAddrs},
    path::PathBuf,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use actix_web::{App, HttpServer, middleware::from_fn, web};
use sentinel_actors::{Adapters, Runtime};
use sentinel_domain::{figure::listed, lifecycle::Mode};
use sentinel_engine::{Pace, Policy};
use sentinel_providers::bundle::Bundle;
use sentinel_store::Store;
use tokio::time::timeout;

use crate::{
    config::{Config, Environment},
    fault::Fault,
    logging,
    preflight::Preflights,
    rehearsal::Rehearsal,
    routes::{self, Service, SignInLink},
    scenario::Scenario,
    wiring::{self, Database, Installation, with_posted_changes},
};

pub(super) const USUAL_ADDRESS: &str = "127.0.0.1:8080";

/// The link stays in logs, which outlast the person who was watching them.
const LINK_LIFETIME: Duration = Duration::from_secs(3600);

/// How long running Investigations have to come to rest on SIGTERM. They resume from the store in any case.
const DRAIN: Duration = Duration::from_secs(5);
/// How long requests under way then have to finish.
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
    let store = Database::named()?.open().await?;
    let sign_in_link = (!environment.is_production).then(|| SignInLink::new(Some(LINK_LIFETIME))).transpose()?;
    let service = Service { sign_in_link, ..assemble(config, environment, store, bundle).await? };

    warn_of_what_is_missing(&service.environment, &service.preflights);
    if let Some(link) = &service.sign_in_link {
        let link = url_of(&listener, link)?;
        logging::reveal(&format!("For the next hour, this link signs in to the dashboard: {link}"))?;
    }
    listen(service, listener).await
}

/// Starts the tree, on a scenario's replay if there is a `bundle`.
pub(super) async fn assemble(
    config: Config,
    environment: Environment,
    store: Store,
    bundle: Option<Arc<Bundle>>,
) -> Result<Service, Fault> {
    let adapters = Adapters::of(wiring::cluster(&config, &store).await?);
    let live = || Policy { is_one_of_many: true, ..Policy::new(Mode::DryRun, Pace::Live) };
    let mut policy = config.policy(bundle.as_deref().map_or_else(live, Rehearsal::whole_loop));
    let replayed_alert = bundle.as_ref().map(|bundle| bundle.alert.clone());
    let replayed_signal = bundle.as_ref().and_then(|bundle| bundle.signal("replayed".into()));
    let Installation { sources, adapters, catalogue, postgres, polled, installs, preflights, .. } = match bundle {
        Some(bundle) => Installation::replayed(&config, &environment, &store, bundle, adapters).await?,
        None => Installation::live(&config, &environment, Some(&store), adapters).await?,
    };
    if let Some(postgres) = postgres {
        actix::spawn(async move { postgres.keep_sampling().await });
    }
    let mut sources = wiring::with_memory(with_posted_changes(sources, &store), &store);
    wiring::add_helpers(&config, &adapters, &mut sources, &mut policy)?;
    let runtime = Runtime::start(store, sources, adapters, policy, config.limits());
    if let Some((datahub, runtime)) = polled.map(|datahub| (datahub, runtime.clone())) {
        actix::spawn(async move { runtime.keep_polling(datahub).await });
    }
    Ok(Service {
        runtime,
        replayed_signal,
        filters: config.incidents,
        playground: None,
        sign_in_link: None,
        streams: routes::Streams::default(),
        traffic: routes::Traffic::default(),
        is_draining: false.into(),
        environment,
        catalogue,
        installs,
        preflights,
        replayed_alert,
    })
}

/// Serves until it is told to stop.
pub(super) async fn listen(service: Service, listener: TcpListener) -> Result<(), Fault> {
    let (runtime, service) = (service.runtime.clone(), web::Data::new(service));
    let (address, stopped) = (listener.local_addr().map_err(Fault::failed)?, stop_when_told(service.clone())?);
    let app = move || App::new().app_data(service.clone()).wrap(from_fn(routes::observe)).configure(routes::configure);
    // One core is left for the store's writer, for which every delivery waits.
    let workers = std::thread::available_parallelism().map_or(1, |cores| cores.get() - 1).max(1);
    let server = HttpServer::new(app).workers(workers).shutdown_signal(stopped).shutdown_timeout(SHUTDOWN_SECONDS);
    let server = server.listen(listener).map_err(Fault::failed)?.run();
    tracing::info!("listening on http://{address}");
    server.await.map_err(Fault::failed)?;
    if let Err(error) = runtime.hand_over().await {
        tracing::warn!(%error, "the lease was not given up, so other nodes take over when it lapses");
    }
    runtime.store().close().await;
    Ok(())
}

/// A browser cannot open the address that stands for every interface.
pub(super) fn url_of(listener: &TcpListener, link: &SignInLink) -> Result<String, Fault> {
    let address = listener.local_addr().map_err(Fault::failed)?;
    let host =
        if address.ip().is_unspecified() { format!("localhost:{}", address.port()) } else { address.to_string() };
    Ok(format!("http://{host}{}", link.path()))
}

/// Deliveries are still stored while it drains, since a load balancer takes a while to notice.
fn stop_when_told(service: web::Data<Service>) -> Result<impl Future<Output = ()> + Send, Fault> {
    let mut terminate =
        tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate()).map_err(Fault::failed)?;
    Ok(async move {
        let drain = async {
            terminate.recv().await;
            tracing::info!("draining");
            service.is_draining.store(true, Ordering::Relaxed);
            let _ = timeout(DRAIN, service.runtime.drain()).await;
        };
        tokio::select! {
            () = drain => {}
            Ok(()) = tokio::signal::ctrl_c() => service.is_draining.store(true, Ordering::Relaxed),
        }
    })
}

pub(super) fn bind(address: &str) -> Result<TcpListener, Fault> {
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
