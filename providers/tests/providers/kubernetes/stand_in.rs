//! An HTTP server on a loopback port that answers as each test tells it to, and notes what it was asked.

use std::{
    fs,
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use async_trait::async_trait;
use sentinel_domain::{Digest, Failure, observation::GuardedPatch, remediation::Workload};
use sentinel_providers::{
    gate::{self, Access, Gate},
    kubernetes::{Cluster, Connection, Credentials, Kubernetes},
};
use serde_json::{Value, json};

use crate::support::at;

#[derive(Debug, Clone)]
pub struct Request {
    pub method: String,
    pub path: String,
    pub query: String,
    pub content_type: String,
    pub body: Value,
}

impl Request {
    pub fn is_for(&self, resource: &str) -> bool {
        self.path.rsplit('/').next() == Some(resource)
    }
}

#[derive(Clone)]
pub enum Reply {
    Text(u16, String),
    /// Promises a body, and then waits until the client hangs up.
    Stall,
    HangUp,
}

pub fn ok(body: Value) -> Reply {
    Reply::Text(200, body.to_string())
}

pub fn list(items: impl IntoIterator<Item = Value>) -> Reply {
    ok(json!({"items": Value::from_iter(items)}))
}

pub fn refusal(code: u16, message: &str) -> Reply {
    Reply::Text(code, json!({"kind": "Status", "code": code, "message": message}).to_string())
}

pub fn named(name: &str) -> Value {
    json!({"metadata": {"name": name, "namespace": "shop", "uid": name}})
}

pub fn workload(cluster: &str, name: &str) -> Workload {
    Workload { cluster: cluster.into(), namespace: "shop".into(), name: name.into(), uid: name.into() }
}

pub fn patch_of(workload: Workload) -> GuardedPatch {
    let (current_template, target_template) = (json!({"new": 2}), json!({"old": 1}));
    let idempotency_key = Digest::of_bytes("key");
    GuardedPatch { workload, generation: 7, current_template, target_template, idempotency_key, at: at(0) }
}

#[derive(Default)]
struct NotingGate(Mutex<Vec<Access>>);

#[async_trait]
impl Gate for NotingGate {
    async fn run(&self, request: gate::Request) -> Result<gate::Reply, Failure> {
        self.0.lock().unwrap().push(request.access);
        (request.attempt)().await
    }
}

pub struct StandIn {
    pub port: u16,
    requests: Arc<Mutex<Vec<Request>>>,
    gate: Arc<NotingGate>,
}

impl StandIn {
    pub fn start(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let requests = Arc::new(Mutex::new(Vec::new()));
        let shared = Arc::new((requests.clone(), answer));
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let shared = shared.clone();
                thread::spawn(move || {
                    let request = read(&stream)?;
                    shared.0.lock().unwrap().push(request.clone());
                    write(stream, (shared.1)(&request))
                });
            }
        });
        Self { port, requests, gate: Arc::default() }
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    pub fn count(&self, is_counted: impl Fn(&Request) -> bool) -> usize {
        self.requests().into_iter().filter(is_counted).count()
    }

    /// How each request passed the gate.
    pub fn accesses(&self) -> Vec<Access> {
        self.gate.0.lock().unwrap().clone()
    }

    /// Its context's namespace is `home`.
    pub async fn cluster_within(&self, name: &str, deadline: Duration) -> Cluster {
        let kubeconfig = json!({
            "clusters": [{"name": "c", "cluster": {"server": format!("http://127.0.0.1:{}", self.port)}}],
            "users": [{"name": "u", "user": {"token": "made-up"}}],
            "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u", "namespace": "home"}}],
            "current-context": "x",
        });
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, kubeconfig.to_string()).unwrap();
        let credentials = Credentials::Kubeconfig { files: vec![file.path().into()], context: None };
        let connection = Connection::open(&credentials, deadline).await.unwrap();
        Cluster { name: name.into(), connection, gate: self.gate.clone(), namespaces: Vec::new(), services: Vec::new() }
    }

    pub async fn cluster(&self, name: &str) -> Cluster {
        self.cluster_within(name, Duration::from_secs(120)).await
    }

    /// As the only cluster, named `one`.
    pub async fn source(&self) -> Kubernetes {
        Kubernetes::new(vec![self.cluster("one").await])
    }
}

fn read(stream: &TcpStream) -> io::Result<Request> {
    let mut reader = BufReader::new(stream);
    let head: Vec<_> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
    let mut body = vec![0; header("content-length").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body)?;
    let words: Vec<_> = head.first().ok_or(io::ErrorKind::UnexpectedEof)?.split(' ').collect();
    let (path, query) = words[1].split_once('?').unwrap_or((words[1], ""));
    Ok(Request {
        method: words[0].into(),
        path: path.into(),
        query: query.into(),
        content_type: header("content-type").unwrap_or_default().into(),
        body: serde_json::from_slice(&body).unwrap_or_default(),
    })
}

fn write(mut stream: TcpStream, reply: Reply) -> io::Result<()> {
    let head = |code: u16, length: usize| {
        format!("HTTP/1.1 {code} X\r\nconnection: close\r\nretry-after: 3\r\ncontent-length: {length}\r\n\r\n")
    };
    match reply {
        Reply::Text(code, body) => stream.write_all((head(code, body.len()) + &body).as_bytes()),
        Reply::Stall => {
            stream.write_all((head(200, 100) + "{").as_bytes())?;
            io::copy(&mut stream, &mut io::sink()).map(drop)
        }
        Reply::HangUp => Ok(()),
    }
}
