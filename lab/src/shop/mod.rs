//! The shop: two services, and the customers who keep them busy.

mod database;
mod metrics;
mod pods;
mod spans;

use std::{
    net::{SocketAddr, TcpListener},
    process::Child,
    thread::{self, JoinHandle},
    time::Duration,
};

use actix_web::{
    App, HttpRequest, HttpResponse, HttpServer,
    http::StatusCode,
    rt,
    web::{self, Data, Path},
};
use sentinel_services::{Jaeger, Postgres, kubernetes::Namespace, process::eventually};
use serde_json::json;
use sqlx::PgPool;
use tokio::{sync::oneshot, time::MissedTickBehavior};

pub use self::database::{DATABASE, MONITOR, Release, lock_orders, stock};
use self::{
    pods::{Pod, Pods},
    spans::{Span, Spans},
};
use crate::{ORDERS, STOREFRONT};

/// Customers keep coming however slow the shop is. At this pace a scan for each of them takes about half a core.
const BETWEEN_CUSTOMERS: Duration = Duration::from_millis(200);

pub struct Shop {
    pub storefront: SocketAddr,
    pub orders: SocketAddr,
    pods: Pods,
    follower: Child,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

/// One of the two services.
struct Service {
    name: &'static str,
    route: &'static str,
    pods: Pods,
    spans: Spans,
    behind: Behind,
}

enum Behind {
    Orders(reqwest::Client, SocketAddr),
    Database(PgPool),
}

impl Shop {
    pub fn open(postgres: &Postgres, jaeger: &Jaeger, namespace: &Namespace) -> Self {
        let pods = Pods::default();
        let follower = pods.follow(namespace);
        eventually("the shop's pods", || pods.of(STOREFRONT).and(pods.of(ORDERS)));

        let [front, back] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [storefront, orders] = [&front, &back].map(|listener| listener.local_addr().unwrap());
        let (database_url, spans_url) = (postgres.url(ORDERS, DATABASE), jaeger.spans_url.clone());
        let ((close, closed), shared) = (oneshot::channel(), pods.clone());
        let run = async move {
            let (spans, client) = (Spans::default(), reqwest::Client::builder().no_proxy().build().unwrap());
            let service =
                |name, route, behind| Service { name, route, pods: shared.clone(), spans: spans.clone(), behind };
            let pool = database::pool(&database_url);
            let servers = [
                serve(front, service(STOREFRONT, "/account/{customer}", Behind::Orders(client.clone(), orders))),
                serve(back, service(ORDERS, "/orders/{customer}", Behind::Database(pool))),
            ];
            rt::spawn(spans.keep_sending(client.clone(), spans_url));
            let customers = rt::spawn(keep_visiting(client, storefront));
            let _ = closed.await;
            customers.abort();
            for server in servers {
                server.stop(true).await;
            }
        };
        let thread = thread::spawn(move || rt::System::new().block_on(run));
        Self { storefront, orders, pods, follower, running: Some((close, thread)) }
    }

    pub fn release(&self) -> Release {
        self.pods.of(ORDERS).unwrap().release
    }
}

impl Drop for Shop {
    fn drop(&mut self) {
        let _ = self.follower.kill();
        let _ = self.follower.wait();
        if let Some((close, thread)) = self.running.take() {
            drop(close);
            let _ = thread.join();
        }
    }
}

fn serve(listener: TcpListener, service: Service) -> actix_web::dev::ServerHandle {
    let service = Data::new(service);
    let app = move || {
        let app = App::new().app_data(service.clone());
        app.route(service.route, web::get().to(answer)).route("/metrics", web::get().to(expose))
    };
    let server = HttpServer::new(app).workers(1).shutdown_timeout(3).disable_signals().listen(listener).unwrap().run();
    let handle = server.handle();
    rt::spawn(server);
    handle
}

async fn keep_visiting(client: reqwest::Client, storefront: SocketAddr) {
    let mut pace = tokio::time::interval(BETWEEN_CUSTOMERS);
    pace.set_missed_tick_behavior(MissedTickBehavior::Skip);
    loop {
        pace.tick().await;
        rt::spawn(client.get(format!("http://{storefront}/account/{}", fastrand::i32(0..database::CUSTOMERS))).send());
    }
}

async fn expose(service: Data<Service>) -> String {
    let pod = service.pods.of(service.name).unwrap();
    pod.requests.expose(&pod.name, service.route)
}

async fn answer(service: Data<Service>, customer: Path<i32>, request: HttpRequest) -> HttpResponse {
    let pod = service.pods.of(service.name).unwrap();
    let span = Span::server(service.route, request.headers().get("traceparent").and_then(|it| it.to_str().ok()));
    let page = service.page_of(*customer, &pod, &span).await;
    let status = if page.is_some() { StatusCode::OK } else { StatusCode::INTERNAL_SERVER_ERROR };
    let tags = json!({"http.response.status_code": status.as_str()});
    pod.requests.record(status.as_u16(), service.spans.end(span, service.name, &pod.name, page.is_none(), tags));
    HttpResponse::build(status).body(page.unwrap_or_default())
}

impl Service {
    async fn page_of(&self, customer: i32, pod: &Pod, parent: &Span) -> Option<String> {
        let (span, page, tags) = match &self.behind {
            Behind::Orders(client, address) => {
                let span = parent.client("GET");
                let request = client.get(format!("http://{address}/orders/{customer}"));
                let page = async {
                    request.header("traceparent", span.traceparent()).send().await?.error_for_status()?.text().await
                };
                let page = page.await.ok();
                (span, page, json!({}))
            }
            Behind::Database(pool) => {
                let span = parent.client("SELECT shop.orders");
                let page = pod.release.count_orders(pool, customer).await.ok().map(|count| format!("{count} orders\n"));
                (span, page, json!({"db.system": "postgresql", "db.statement": pod.release.statement()}))
            }
        };
        self.spans.end(span, self.name, &pod.name, page.is_none(), tags);
        page
    }
}
