//! The way to an API server through a proxy.

use std::{
    env, fs,
    io::{self, BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    process::Command,
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use sentinel_providers::{
    gate::Ungated,
    kubernetes::{Cluster, Connection, Credentials, Kubernetes},
    source::ClusterSource,
};
use serde_json::json;

use super::stand_in::*;

/// Tunnels to one port of this machine, whatever it is asked, and notes each request's first line.
fn proxy(to: u16) -> (String, Arc<Mutex<Vec<String>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, asked) = (listener.local_addr().unwrap().to_string(), Arc::new(Mutex::new(Vec::new())));
    let notes = Arc::clone(&asked);
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            notes.lock().unwrap().extend(head.into_iter().next());
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            let server = TcpStream::connect(("127.0.0.1", to)).unwrap();
            for (from, to) in [(&client, &server), (&server, &client)] {
                let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                thread::spawn(move || io::copy(&mut from, &mut to));
            }
        }
    });
    (address, asked)
}

#[tokio::test]
async fn a_kubeconfigs_proxy_carries_the_request() {
    for scheme in ["http://", ""] {
        let server = StandIn::start(|_| list([named("quota")]));
        let (address, asked) = proxy(server.port);
        let cluster =
            json!({"server": format!("http://127.0.0.1:{}", server.port), "proxy-url": format!("{scheme}{address}")});
        let kubeconfig = json!({
            "clusters": [{"name": "c", "cluster": cluster}],
            "contexts": [{"name": "x", "context": {"cluster": "c"}}],
            "current-context": "x",
        });
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, kubeconfig.to_string()).unwrap();
        let credentials = Credentials::Kubeconfig { files: vec![file.path().into()], context: None };
        let connection = Connection::open(&credentials, Duration::from_secs(120)).await.unwrap();
        let (namespaces, services) = Default::default();
        let source = Kubernetes::new(vec![Cluster {
            name: "one".into(),
            connection,
            gate: Arc::new(Ungated),
            namespaces,
            services,
        }]);

        assert_eq!(source.quotas(&workload("one", "api")).await.unwrap().items[0].name(), "quota");
        assert_eq!(*asked.lock().unwrap(), [format!("CONNECT 127.0.0.1:{} HTTP/1.1", server.port)]);
        assert_eq!(server.requests()[0].path, "/api/v1/namespaces/shop/resourcequotas");
    }
}

/// Only a new process can have another environment, so the test runs itself again.
#[tokio::test]
async fn the_environments_proxy_is_not_used_for_loopback() {
    let server = StandIn::start(|_| list([]));
    if env::var_os("BEHIND_PROXY").is_some() {
        server.source().await.quotas(&workload("one", "api")).await.unwrap();
        return assert_eq!(server.requests().len(), 1);
    }
    let (address, asked) = proxy(server.port);
    let mut again = Command::new(env::current_exe().unwrap());
    again.arg("the_environments_proxy_is_not_used_for_loopback").env_remove("NO_PROXY").env_remove("no_proxy");
    let output = again.env("BEHIND_PROXY", "1").env("HTTPS_PROXY", format!("http://{address}")).output().unwrap();
    let said = String::from_utf8_lossy(&output.stdout);
    assert!(said.contains("1 passed") && asked.lock().unwrap().is_empty(), "{said}");
}
