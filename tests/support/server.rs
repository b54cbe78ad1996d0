//! `sentinel serve` on loopback, with a store that outlives it.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::{Child, Command},
};

use hmac::{Hmac, KeyInit, Mac};
pub use sentinel_services::process::eventually;
use serde_json::{Value, json};
use sha2::Sha256;
use tempfile::TempDir;
use ureq::{Agent, http};

use super::{Ran, finish, sentinel, text};

pub const OPERATOR: &str = "operator-token";
pub const WEBHOOK_SECRET: &str = "webhook-secret";

const ANY_PORT: &str = "127.0.0.1:0";

pub struct Reply {
    pub status: u16,
    pub text: String,
    /// Null if the body is not JSON.
    pub body: Value,
    headers: http::HeaderMap,
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}

pub struct Server {
    folder: TempDir,
    /// After the program's name, apart from the address.
    arguments: Vec<String>,
    environment: Vec<(String, String)>,
    process: Option<Child>,
    url: String,
    agent: Agent,
}

impl Server {
    pub fn replaying(scenario: &str) -> Self {
        Self::start(&["--scenario", scenario], &[])
    }

    /// An empty value in `environment` unsets a variable.
    pub fn start(arguments: &[&str], environment: &[(&str, &str)]) -> Self {
        Self::of(&[&["serve"], arguments].concat(), environment)
    }

    pub fn demo(arguments: &[&str]) -> Self {
        Self::of(&[&["demo", "--serve"], arguments].concat(), &[("RUST_LOG", "sentinel=info")])
    }

    fn of(arguments: &[&str], environment: &[(&str, &str)]) -> Self {
        let usual = [("SENTINEL_API_TOKEN", OPERATOR), ("PAGERDUTY_WEBHOOK_SECRET", WEBHOOK_SECRET)];
        let mut server = Self {
            folder: TempDir::new().unwrap(),
            arguments: arguments.iter().map(ToString::to_string).collect(),
            environment: usual
                .iter()
                .chain(environment)
                .map(|(name, value)| (name.to_string(), value.to_string()))
                .collect(),
            process: None,
            url: String::new(),
            agent: Agent::config_builder()
                .http_status_as_error(false)
                .proxy(None)
                .max_idle_connections(0)
                .max_redirects(0)
                .build()
                .into(),
        };
        server.restart();
        server
    }

    /// `kill -9`.
    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().unwrap();
            process.wait().unwrap();
        }
    }

    /// By its name for `kill`.
    pub fn signal(&self, signal: &str) {
        let kill = format!("kill -{signal} {}", self.process_id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    pub fn process_id(&self) -> u32 {
        self.process.as_ref().unwrap().id()
    }

    /// Waits for it to end. `None` if a signal ended it.
    pub fn exit_code(&mut self) -> Option<i32> {
        let process = self.process.as_mut().unwrap();
        let exit = eventually("the server to end", || process.try_wait().unwrap());
        self.process = None;
        exit.code()
    }

    pub fn restart(&mut self) {
        self.restart_as(self.command(), ANY_PORT);
    }

    #[allow(dead_code, reason = "only a browser needs the address to stay")]
    pub fn restart_at_the_same_address(&mut self) {
        self.restart_as(self.command(), &self.url.replace("http://", ""));
    }

    #[allow(dead_code, reason = "only a benchmark starts a copy of the binary")]
    pub fn restart_from(&mut self, program: &Path) {
        self.restart_as(self.command_of(program), ANY_PORT);
    }

    /// For the next start.
    pub fn set(&mut self, name: &str, value: &str) {
        self.environment.push((name.to_owned(), value.to_owned()));
    }

    /// A write beyond that fails, as it would on a full disk.
    pub fn restart_with_files_of_at_most(&mut self, bytes: u64) {
        let mut limited = self.command_of("/bin/sh".as_ref());
        limited
            .arg("-c")
            .arg(format!("trap '' XFSZ; ulimit -f {}; exec \"$0\" \"$@\"", bytes / 512))
            .arg(sentinel().get_program());
        self.restart_as(limited, ANY_PORT);
    }

    fn restart_as(&mut self, mut command: Command, address: &str) {
        self.kill();
        command.args(&self.arguments).args(["--listen", address]).stderr(File::create(self.log_file()).unwrap());
        let mut process = command.spawn().unwrap();
        self.url = eventually("the server to listen", || {
            assert!(process.try_wait().unwrap().is_none(), "the server exited: {}", self.log());
            Some(self.log().split_once("listening on ")?.1.split_once(['\n', '"'])?.0.to_owned())
        });
        self.process = Some(process);
    }

    fn command(&self) -> Command {
        let mut command = sentinel();
        // One that is killed leaves its temporary files behind.
        command.env("DATABASE_URL", self.database_url()).env("TMPDIR", self.folder());
        command.envs(self.environment.iter().cloned());
        command
    }

    /// Another program, in the same environment.
    fn command_of(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(self.command().get_envs().filter_map(|(name, value)| Some((name, value?))));
        command
    }

    /// Unless the environment names another.
    pub fn database_url(&self) -> String {
        format!("sqlite://{}", self.folder().join("sentinel.db").display())
    }

    /// Runs another command against the same store.
    pub fn run(&self, arguments: &[&str]) -> Ran {
        finish(self.command().args(arguments))
    }

    pub fn token(&self, approver: &str) -> String {
        let created = self.run(&["token", "create", "--name", &approver.to_lowercase(), "--approver", approver]);
        assert_eq!((created.code, created.stdout.lines().count()), (0, 1), "{}", created.stderr);
        created.stdout.trim().to_owned()
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// Holds the store and the log.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    fn log_file(&self) -> PathBuf {
        self.folder().join("log")
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.log_file()).unwrap()
    }

    /// The one that it printed when it started.
    pub fn sign_in_link(&self) -> Option<String> {
        let start = format!("{}/sign-in?", self.url);
        Some(start.clone() + self.log().split_once(&start)?.1.split(['\n', '"']).next()?)
    }

    /// A redirection is not followed.
    pub fn send(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &str) -> Reply {
        let request = http::Request::builder().method(method).uri(format!("{}{path}", self.url));
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let mut response = self.agent.run(request.body(body).unwrap()).unwrap();
        let text = response.body_mut().read_to_string().unwrap();
        Reply {
            headers: response.headers().clone(),
            status: response.status().as_u16(),
            body: serde_json::from_str(&text).unwrap_or_default(),
            text,
        }
    }

    pub fn get(&self, path: &str) -> Reply {
        self.send("GET", path, &[("authorization", &format!("Bearer {OPERATOR}"))], "")
    }

    pub fn post(&self, path: &str, token: &str, body: &Value) -> Reply {
        self.send("POST", path, &[("authorization", &format!("Bearer {token}"))], &body.to_string())
    }

    pub fn deliver(&self, body: &str) -> Reply {
        self.send("POST", "/webhooks/pagerduty", &[("x-pagerduty-signature", &signature(WEBHOOK_SECRET, body))], body)
    }

    /// Delivers an event about an Incident, and gives its Investigation's id.
    pub fn incident(&self, event: &str, incident: &str) -> String {
        let reply = self.deliver(&webhook(event, incident));
        assert_eq!(reply.status, 202, "{}", reply.text);
        text(&reply.body["investigation_id"]).to_owned()
    }

    pub fn status(&self, id: &str) -> Value {
        self.get(&format!("/investigations/{id}")).body
    }

    pub fn status_when(&self, id: &str, wanted: &str) -> Value {
        eventually(wanted, || {
            let status = self.status(id);
            assert_ne!(status["status"], "failed", "{}", self.log());
            (status["status"] == wanted).then_some(status)
        })
    }

    pub fn audit(&self, id: &str) -> Value {
        self.get(&format!("/investigations/{id}/audit")).body
    }

    pub fn decide(&self, waiting: &Value, token: &str, approver: &str, decision: &str) -> Reply {
        let body =
            json!({"request_id": waiting["approval_request"]["id"], "approver_id": approver, "decision": decision});
        self.post(&format!("/investigations/{}/approval", text(&waiting["id"])), token, &body)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}

pub fn webhook(event: &str, incident: &str) -> String {
    let data =
        json!({"id": incident, "type": "incident", "title": "Checkout is slow", "service": {"summary": "Checkout"}});
    json!({"event": {"id": format!("{event}-{incident}"), "event_type": format!("incident.{event}"), "data": data}})
        .to_string()
}

pub fn signature(secret: &str, body: &str) -> String {
    let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).unwrap().chain_update(body);
    format!("v1={}", hex::encode(mac.finalize().into_bytes()))
}

pub fn is_told_to_come_back(reply: &Reply) -> bool {
    reply.status == 503 && reply.header("retry-after") == Some("5")
}

/// Runs `action` on many threads that all start together.
pub fn at_once<T: Send>(threads: usize, action: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let (start, action) = (&std::sync::Barrier::new(threads), &action);
    std::thread::scope(|scope| {
        let run = |number| {
            scope.spawn(move || {
                start.wait();
                action(number)
            })
        };
        (0..threads).map(run).collect::<Vec<_>>().into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}
