//! An HTTP server that remembers what it was asked, and can be made to misbehave.

use std::{
    io::{Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::Value;

#[derive(Debug, Clone)]
pub struct Request {
    pub method: String,
    /// As it was sent, without the query. A request to a proxy has a whole URL here.
    pub path: String,
    pub query: Vec<(String, String)>,
    /// With lower-case names.
    pub headers: Vec<(String, String)>,
    pub body: String,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// From the query, or else from a form body.
    pub fn parameter(&self, name: &str) -> Option<String> {
        self.query.iter().cloned().chain(self.form()).find(|(key, _)| key == name).map(|(_, value)| value)
    }

    pub fn form(&self) -> Vec<(String, String)> {
        let is_form = self.header("content-type").is_some_and(|it| it.starts_with("application/x-www-form-urlencoded"));
        if is_form { pairs(&self.body) } else { Vec::new() }
    }

    /// Null if the body is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_default()
    }
}

#[derive(Debug, Clone)]
pub struct Response {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: String,
    stalls: bool,
    states_length: bool,
}

impl Response {
    pub fn json(status: u16, body: &Value) -> Self {
        Self::text(status, "application/json", body.to_string())
    }

    pub fn text(status: u16, content_type: &str, body: impl Into<String>) -> Self {
        Self { status, headers: Vec::new(), body: body.into(), stalls: false, states_length: true }
            .header("content-type", content_type)
    }

    /// Sends its headers and half a body, and then nothing until the caller hangs up.
    pub fn stalled() -> Self {
        Self { stalls: true, ..Self::text(200, "application/json", r#"{"data": [1, 2, 3, 4]}"#) }
    }

    /// Sends no `content-length`, so that the body ends with the connection.
    pub fn without_length(self) -> Self {
        Self { states_length: false, ..self }
    }

    pub fn header(mut self, name: &str, value: impl ToString) -> Self {
        self.headers.push((name.to_owned(), value.to_string()));
        self
    }
}

/// A request, and when it had been read.
#[derive(Debug, Clone)]
pub struct Arrival {
    pub at: Instant,
    pub request: Request,
}

type Handler = dyn Fn(&Request) -> Response + Send + Sync;
type Interceptor = dyn Fn(&Request, &Handler) -> Response + Send + Sync;

struct Shared {
    handler: Box<Handler>,
    interceptor: Mutex<Option<Arc<Interceptor>>>,
    arrivals: Mutex<Vec<Arrival>>,
    latency: Mutex<Duration>,
    /// Headers that take the place of a reply's own.
    stated: Mutex<Vec<(String, String)>>,
    stopped: AtomicBool,
}

/// Serves on loopback until it is dropped.
pub struct StandIn {
    scheme: &'static str,
    address: SocketAddr,
    shared: Arc<Shared>,
}

impl StandIn {
    pub fn start(handler: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        Self::listen(handler, None)
    }

    /// Serves HTTPS, and gives in PEM the private CA that signed its certificate.
    pub fn start_tls(handler: impl Fn(&Request) -> Response + Send + Sync + 'static) -> (Self, String) {
        let (config, authority) = crate::tls::private();
        (Self::listen(handler, Some(config)), authority)
    }

    fn listen(handler: impl Fn(&Request) -> Response + Send + Sync + 'static, tls: Option<Arc<ServerConfig>>) -> Self {
        let scheme = if tls.is_some() { "https" } else { "http" };
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let shared = Arc::new(Shared {
            handler: Box::new(handler),
            interceptor: Mutex::default(),
            arrivals: Mutex::default(),
            latency: Mutex::default(),
            stated: Mutex::default(),
            stopped: AtomicBool::new(false),
        });
        let stand_in = Self { scheme, address: listener.local_addr().unwrap(), shared: Arc::clone(&shared) };
        thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !shared.stopped.load(Ordering::SeqCst)) {
                let (shared, tls) = (Arc::clone(&shared), tls.clone());
                thread::spawn(move || match tls {
                    Some(tls) => serve(StreamOwned::new(ServerConnection::new(tls).ok()?, stream), &shared),
                    None => serve(stream, &shared),
                });
            }
        });
        stand_in
    }

    /// Without a closing slash.
    pub fn url(&self) -> String {
        format!("{}://{}", self.scheme, self.address)
    }

    /// Every request so far, oldest first.
    pub fn requests(&self) -> Vec<Request> {
        self.arrivals().into_iter().map(|arrival| arrival.request).collect()
    }

    /// As [`Self::requests`], with their times.
    pub fn arrivals(&self) -> Vec<Arrival> {
        self.shared.arrivals.lock().unwrap().clone()
    }

    /// From now on no reply leaves sooner than this after its request arrived.
    pub fn take(&self, latency: Duration) {
        *self.shared.latency.lock().unwrap() = latency;
    }

    /// From now on every reply has this header, such as one that states a quota.
    pub fn state(&self, name: &str, value: impl ToString) {
        self.shared.stated.lock().unwrap().push((name.to_owned(), value.to_string()));
    }

    /// Until [`Self::behave`], no request is carried out, and no reply ever ends.
    pub fn hang(&self) {
        self.intercept(|_, _| Response::stalled());
    }

    /// Until [`Self::behave`], every request gets a 503.
    pub fn fail(&self) {
        self.intercept(|_, _| Response::text(503, "text/plain", "Service Unavailable"));
    }

    /// From now on `interceptor` answers. It is given the usual handler, which it may call.
    pub fn intercept(&self, interceptor: impl Fn(&Request, &Handler) -> Response + Send + Sync + 'static) {
        *self.shared.interceptor.lock().unwrap() = Some(Arc::new(interceptor));
    }

    pub fn behave(&self) {
        *self.shared.interceptor.lock().unwrap() = None;
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        self.shared.stopped.store(true, Ordering::SeqCst);
        // Wakes the listener, so that it sees the flag.
        let _ = TcpStream::connect(self.address);
    }
}

/// One request for each connection.
fn serve(mut stream: impl Read + Write, shared: &Shared) -> Option<()> {
    let request = read(&mut stream)?;
    let at = {
        let mut arrivals = shared.arrivals.lock().unwrap();
        let at = Instant::now();
        arrivals.push(Arrival { at, request: request.clone() });
        at
    };
    let interceptor = shared.interceptor.lock().unwrap().clone();
    let Response { status, mut headers, body, stalls, states_length } = match interceptor {
        Some(interceptor) => interceptor(&request, &*shared.handler),
        None => (shared.handler)(&request),
    };
    for (name, value) in shared.stated.lock().unwrap().iter() {
        headers.retain(|(own, _)| own != name);
        headers.push((name.clone(), value.clone()));
    }
    let latency = *shared.latency.lock().unwrap();
    thread::sleep(latency.saturating_sub(at.elapsed()));
    let headers: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    let length = if states_length { format!("content-length: {}\r\n", body.len()) } else { String::new() };
    let head = format!("HTTP/1.1 {status} -\r\nconnection: close\r\n{length}{headers}\r\n");
    let sent = &body.as_bytes()[..if stalls { body.len() / 2 } else { body.len() }];
    stream.write_all(&[head.as_bytes(), sent].concat()).and_then(|()| stream.flush()).ok()?;
    if stalls {
        stream.read_to_end(&mut Vec::new()).ok()?;
    }
    Some(())
}

fn read(stream: &mut impl Read) -> Option<Request> {
    let (mut bytes, mut chunk) = (Vec::new(), [0; 16384]);
    loop {
        let length = stream.read(&mut chunk).ok().filter(|length| *length > 0)?;
        bytes.extend_from_slice(&chunk[..length]);
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut head = httparse::Request::new(&mut headers);
        let httparse::Status::Complete(start) = head.parse(&bytes).ok()? else { continue };
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let (path, query) = head.path?.split_once('?').unwrap_or((head.path?, ""));
        let request = Request {
            method: head.method?.to_owned(),
            path: path.to_owned(),
            query: pairs(query),
            headers: head.headers.iter().map(|it| (it.name.to_lowercase(), text(it.value))).collect(),
            body: text(&bytes[start..]),
        };
        if bytes.len() - start >= request.header("content-length").map_or(Ok(0), str::parse).ok()? {
            return Some(request);
        }
    }
}

fn pairs(text: &str) -> Vec<(String, String)> {
    form_urlencoded::parse(text.as_bytes()).into_owned().collect()
}
