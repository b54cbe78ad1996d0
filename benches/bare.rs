//! The least that a durable receiver can do: it puts each group of bodies in one table with one statement.

use std::{net::TcpListener, thread};

use actix_web::{App, HttpResponse, HttpServer, dev::ServerHandle, rt::System, web};
use sea_orm::{ConnectOptions, ConnectionTrait, Database, DatabaseConnection, DbBackend, sea_query::Query};
use tokio::sync::{mpsc, oneshot};

const SQLITE_SETTINGS: &str = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA temp_store = MEMORY; \
                               PRAGMA wal_autocheckpoint = 4000; PRAGMA cache_size = -8000";

type Delivery = (String, oneshot::Sender<()>);

pub struct Bare {
    pub url: String,
    handle: ServerHandle,
}

impl Bare {
    /// With SENTINEL's settings: on SQLite a write-ahead log that is synced at each commit.
    pub fn start(store: &str) -> Self {
        let (listener, (sender, waiting)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel(4096));
        let (url, (started, handle)) = (format!("http://{}", listener.local_addr().unwrap()), oneshot::channel());
        let mut options = ConnectOptions::new(store);
        options.max_connections(1).sqlx_logging(false).test_before_acquire(false);
        thread::spawn(move || {
            System::new().block_on(async move {
                let store = Database::connect(options).await.unwrap();
                if store.get_database_backend() == DbBackend::Sqlite {
                    store.execute_unprepared(SQLITE_SETTINGS).await.unwrap();
                }
                store.execute_unprepared("CREATE TABLE bodies (body TEXT)").await.unwrap();
                let app = move || App::new().app_data(web::Data::new(sender.clone())).default_service(web::to(take));
                let server = HttpServer::new(app).disable_signals().listen(listener).unwrap().run();
                started.send(server.handle()).unwrap();
                tokio::select! { _ = server => {}, () = commit_groups(store, waiting) => {} }
            });
        });
        Self { url, handle: handle.blocking_recv().unwrap() }
    }
}

impl Drop for Bare {
    fn drop(&mut self) {
        System::new().block_on(self.handle.stop(false));
    }
}

async fn take(writer: web::Data<mpsc::Sender<Delivery>>, body: String) -> HttpResponse {
    let (committed, commit) = oneshot::channel();
    writer.send((body, committed)).await.unwrap();
    commit.await.unwrap();
    HttpResponse::Accepted().body("{}")
}

async fn commit_groups(store: DatabaseConnection, mut waiting: mpsc::Receiver<Delivery>) {
    let mut group = Vec::new();
    while waiting.recv_many(&mut group, 256).await > 0 {
        let (bodies, callers): (Vec<_>, Vec<_>) = group.drain(..).unzip();
        let mut insert = Query::insert().into_table("bodies").columns(["body"]).take();
        insert.values_from_panic(bodies.into_iter().map(|body| [body.into()]));
        store.execute(&insert).await.unwrap();
        callers.into_iter().for_each(|caller| caller.send(()).unwrap());
    }
    std::future::pending().await
}
