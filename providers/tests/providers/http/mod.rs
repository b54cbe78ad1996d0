//! The one way out that every provider on HTTP takes.

mod credentials;
mod network;
mod quota;
mod replies;
mod urls;

use std::{sync::Arc, time::Duration};

use sentinel_domain::Failure;
use sentinel_providers::{
    gate::Ungated,
    http::{self, Allowance, Api, Call, Dialect, Keys, Link, Network, Share},
};
use sentinel_stand_ins::{Request, Response, StandIn};
use serde_json::{Value, json};

const KEY: &str = "plain/looking+words";

/// A vendor that states its quota in three headers, and its failures in the status.
struct Plain;

impl Dialect for Plain {
    fn allowance(&self, response: &http::Response) -> Option<Allowance> {
        let resets_in = Duration::from_secs(response.number("reset")?);
        Some(Allowance { limit: response.number("limit")?, remaining: response.number("remaining")?, resets_in })
    }

    fn failure(&self, _: &http::Response) -> Option<Failure> {
        None
    }
}

fn link(network: &Network, url: &str) -> Link {
    let transport = network.to(url.parse().unwrap()).unwrap();
    Link { transport, credential: Arc::new(Keys::bearer(KEY.into())), share: Share::default() }
}

fn through(link: &Link) -> Api {
    Api::new(link, Arc::new(Ungated), Plain)
}

fn api(url: &str) -> Api {
    through(&link(&Network::default(), url))
}

fn fine(_: &Request) -> Response {
    Response::json(200, &json!("fine"))
}

fn answering(response: Response) -> StandIn {
    StandIn::start(move |_| response.clone())
}

fn get() -> Call {
    Call::get(["thing"])
}

async fn ask(api: &Api, call: Call) -> Result<Value, Failure> {
    api.json::<Value>(call).await.map(|reply| reply.body.clone())
}

fn paths(server: &StandIn) -> Vec<String> {
    server.requests().into_iter().map(|request| request.path).collect()
}
