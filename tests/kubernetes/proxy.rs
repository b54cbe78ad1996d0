//! A loopback proxy between SENTINEL and the API server, which can stop one request on its way there or back.
//!
//! It speaks plain HTTP, one request to a connection, and leaves TLS and the account's token to `kubectl proxy`.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    path::Path,
    process::{Child, Command, Stdio},
    sync::{Arc, Condvar, Mutex},
    thread,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Moment {
    /// The API server has not seen the request.
    BeforeForwarding,
    /// The API server has answered, and SENTINEL has not heard.
    AfterAnswer,
}

/// What becomes of the request that was stopped.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    GoesOn,
    IsDropped,
}

type Choice = Box<dyn FnMut(&str, Moment) -> bool + Send>;

#[derive(Default)]
struct State {
    choice: Option<Choice>,
    stopped: Option<(String, Moment)>,
    fate: Option<Fate>,
    closed: bool,
}

#[derive(Default)]
struct Gate {
    state: Mutex<State>,
    changed: Condvar,
}

pub struct Proxy {
    pub address: SocketAddr,
    gate: Arc<Gate>,
    kubectl: Child,
}

impl Proxy {
    pub fn start(kubeconfig: &Path) -> Self {
        let mut command = Command::new("kubectl");
        command.arg("--kubeconfig").arg(kubeconfig).args(["proxy", "--address=127.0.0.1", "--port=0"]);
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut proxy = Self {
            address: listener.local_addr().unwrap(),
            gate: Arc::default(),
            kubectl: command.stdout(Stdio::piped()).spawn().unwrap(),
        };
        let mut greeting = String::new();
        BufReader::new(proxy.kubectl.stdout.as_mut().unwrap()).read_line(&mut greeting).unwrap();
        let upstream: SocketAddr = greeting.split_whitespace().last().unwrap().parse().unwrap();

        let gate = Arc::clone(&proxy.gate);
        thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !gate.state.lock().unwrap().closed) {
                let gate = Arc::clone(&gate);
                // An error here is a client that was killed.
                thread::spawn(move || relay(&client, upstream, &gate).ok());
            }
        });
        proxy
    }

    /// Stops the first request, given by its first line, that `choice` picks. All others pass.
    pub fn stop_at(&self, choice: impl FnMut(&str, Moment) -> bool + Send + 'static) {
        self.gate.state.lock().unwrap().choice = Some(Box::new(choice));
    }

    pub fn stopped(&self) -> Option<(String, Moment)> {
        self.gate.state.lock().unwrap().stopped.clone()
    }

    pub fn release(&self, fate: Fate) {
        self.gate.state.lock().unwrap().fate = Some(fate);
        self.gate.changed.notify_all();
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.release(Fate::IsDropped);
        self.gate.state.lock().unwrap().closed = true;
        // Wakes the listener, so that it sees that it is closed.
        drop(TcpStream::connect(self.address));
        self.kubectl.kill().unwrap();
        self.kubectl.wait().unwrap();
    }
}

impl Gate {
    fn pass(&self, request: &str, moment: Moment) -> Fate {
        let mut state = self.state.lock().unwrap();
        if state.choice.take_if(|choice| choice(request, moment)).is_none() {
            return Fate::GoesOn;
        }
        state.stopped = Some((request.to_owned(), moment));
        self.changed.wait_while(state, |state| state.fate.is_none()).unwrap().fate.unwrap()
    }
}

fn relay(mut client: &TcpStream, upstream: SocketAddr, gate: &Gate) -> io::Result<()> {
    let mut reader = BufReader::new(client);
    let head: Vec<_> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let Some(request) = head.first() else { return Ok(()) };
    let length = |line: &String| line.to_lowercase().strip_prefix("content-length:")?.trim().parse().ok();
    let mut body = vec![0; head.iter().find_map(length).unwrap_or(0)];
    reader.read_exact(&mut body)?;
    if gate.pass(request, Moment::BeforeForwarding) == Fate::IsDropped {
        return Ok(());
    }

    let mut server = TcpStream::connect(upstream)?;
    server.write_all(&[head.join("\r\n").as_bytes(), b"\r\nconnection: close\r\n\r\n", &body].concat())?;
    let mut answer = Vec::new();
    server.read_to_end(&mut answer)?;
    match gate.pass(request, Moment::AfterAnswer) {
        Fate::GoesOn => client.write_all(&answer),
        Fate::IsDropped => Ok(()),
    }
}
