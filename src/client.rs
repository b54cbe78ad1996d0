//! Talks to a running service. Every reply is read into the domain's types, so none can put a control character on
//! the terminal.

use std::{error::Error, net::IpAddr, time::Duration};

use reqwest::{
    Method, RequestBuilder, StatusCode, Url,
    header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue},
    redirect,
};
use sentinel_domain::{
    InvestigationId, Name, Redacted,
    name::is_exact,
    post_mortem::PostMortem,
    question::{Answer, Exchange},
};
use sentinel_engine::StatusView;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{config, fault::Fault, replies::Accepted};

const USUAL_URL: &str = "http://127.0.0.1:8080";
const CONNECT_DEADLINE: Duration = Duration::from_secs(10);
/// Longer than the service takes to say that a command is undecided.
const DEADLINE: Duration = Duration::from_secs(30);
/// Beyond what the service itself waits.
const ANSWER_SECONDS: u32 = 60;
const MOST_REPLY_MIB: usize = 32;

/// What every command that talks to the service takes.
#[derive(clap::Args)]
#[command(after_help = "The token is read from SENTINEL_TOKEN, or else from SENTINEL_API_TOKEN.")]
pub struct Options {
    /// The service's address [default: SENTINEL_URL, or else http://127.0.0.1:8080]
    #[arg(long)]
    pub url: Option<String>,
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Debug, Deserialize, thiserror::Error)]
#[error("{error} ({reason})")]
pub struct Problem {
    error: Redacted,
    reason: Name,
}

impl Problem {
    /// With what to do about it, where that is up to whoever runs the command.
    fn advised(self) -> Fault {
        let arguments = match self.reason.as_str() {
            "needs_person" => "--name NAME",
            "no_approver_credential" => "--name NAME --approver PAGERDUTY_USER_ID",
            _ => return Fault::failed(self),
        };
        Fault::failed(format!(
            "{self}; run `sentinel token create {arguments}` with the service's DATABASE_URL, \
             and set SENTINEL_TOKEN to what it prints"
        ))
    }
}

pub struct Client {
    http: reqwest::Client,
    base: Url,
    authorization: Option<HeaderValue>,
}

/// A whole reply, of any status but a redirect.
pub struct Reply {
    pub status: StatusCode,
    body: Vec<u8>,
}

impl Reply {
    /// Only from an object: a struct could also be read from a list of its fields.
    pub fn json<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_slice(&self.body).ok().filter(|_| self.body.trim_ascii_start().starts_with(b"{"))
    }

    pub fn problem(&self) -> Option<Problem> {
        self.json()
    }
}

/// Why there is no [`Reply`].
#[derive(Debug, thiserror::Error)]
pub enum Lost {
    #[error("{0}")]
    Unreachable(String),
    /// The request may have arrived.
    #[error("{0}")]
    Cut(String),
    #[error("{0}")]
    Foreign(String),
}

/// Reads an id that was typed. One that a name would alter, or that a URL takes for a folder, is refused.
pub fn id<T: From<String>>(text: &str) -> Result<T, &'static str> {
    let text = text.trim();
    if matches!(text, "." | "..") || !is_exact(text) {
        return Err("an id is 1 to 255 printable characters, and not . or ..");
    }
    Ok(text.to_owned().into())
}

impl Client {
    pub fn new(options: &Options) -> Result<Self, Fault> {
        let needs = "set SENTINEL_TOKEN to a personal token (see `sentinel token create`), or SENTINEL_API_TOKEN";
        Some(Self::even_without_token(options)?).filter(Self::has_token).ok_or_else(|| Fault::unusable(needs))
    }

    pub fn even_without_token(options: &Options) -> Result<Self, Fault> {
        let base = match &options.url {
            Some(url) => base_url("--url", url),
            None => base_url("SENTINEL_URL", config::variable("SENTINEL_URL")?.as_deref().unwrap_or(USUAL_URL)),
        }?;
        let builder = || {
            let builder = reqwest::Client::builder().connect_timeout(CONNECT_DEADLINE).timeout(DEADLINE);
            let builder = builder.redirect(redirect::Policy::none());
            if is_loopback(&base) { builder.no_proxy() } else { builder }
        };
        // Building fails on a machine without CA certificates, which plain HTTP does not need.
        let http = (builder().build())
            .or_else(|error| if base.scheme() == "http" { builder().tls_certs_only([]).build() } else { Err(error) })
            .map_err(|error| Fault::failed(format!("cannot set up TLS: {}", cause(&error))))?;
        Ok(Self { http, authorization: authorization()?, base })
    }

    pub fn has_token(&self) -> bool {
        self.authorization.is_some()
    }

    pub fn base(&self) -> &Url {
        &self.base
    }

    pub async fn look(&self, path: &[&str]) -> Result<Reply, Lost> {
        self.exchange(self.request(Method::GET, path)).await
    }

    /// Posts a webhook once. As from its real sender, it has a signature and no token.
    pub async fn deliver(&self, sender: &str, signature: Option<(&str, String)>, body: String) -> Result<Reply, Lost> {
        let request = self.http.post(self.url(&["webhooks", sender])).header(CONTENT_TYPE, "application/json");
        self.exchange(signature.into_iter().fold(request, |it, (name, value)| it.header(name, value)).body(body)).await
    }

    pub async fn status(&self, id: &InvestigationId) -> Result<StatusView, Fault> {
        self.get(&["investigations", id.as_str()], &[]).await
    }

    pub async fn post_mortem(&self, id: &InvestigationId) -> Result<PostMortem, Fault> {
        self.status(id).await?.post_mortem.ok_or_else(|| {
            Fault::failed(format!("{id} has no Post-Mortem: one is drafted when an Incident's Investigation ends"))
        })
    }

    /// Asks once, and waits while a model works on it.
    pub async fn ask(&self, id: &InvestigationId, question: &str) -> Result<Answer, Fault> {
        let (path, body) = (["investigations", id.as_str(), "questions"], serde_json::json!({"question": question}));
        let Exchange { question, mut answer } = self.post(&path, &body, "; the question may have arrived").await?;
        for _ in 0..ANSWER_SECONDS {
            if let Some(answer) = answer {
                return Ok(answer);
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
            answer = self.status(id).await?.answer_to(&question.id).cloned();
        }
        answer.ok_or_else(|| Fault::failed("there is no answer yet; it will be among the status's `questions`"))
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &[&str], query: &[(&str, String)]) -> Result<T, Fault> {
        self.send(self.request(Method::GET, path).query(query), "").await
    }

    /// Sends a command to an Investigation, once.
    pub async fn command(&self, id: &InvestigationId, path: &[&str], body: &impl Serialize) -> Result<Accepted, Fault> {
        let request = self.request(Method::POST, &[&["investigations", id.as_str()], path].concat()).json(body);
        let reply: Accepted =
            self.send(request, "; the command may have arrived, so look at `sentinel status`").await?;
        if reply.accepted { Ok(reply) } else { Err(self.foreign(StatusCode::OK)) }
    }

    /// Sends a change, once. `if_lost` says how to find out whether it arrived.
    pub async fn post<T: DeserializeOwned>(
        &self,
        path: &[&str],
        body: &impl Serialize,
        if_lost: &str,
    ) -> Result<T, Fault> {
        self.send(self.request(Method::POST, path).json(body), if_lost).await
    }

    fn url(&self, path: &[&str]) -> Url {
        let mut url = self.base.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path);
        }
        url
    }

    fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let request = self.http.request(method, self.url(path));
        self.authorization.iter().fold(request, |request, token| request.header(AUTHORIZATION, token))
    }

    /// `if_lost` ends the message when the request may have arrived but its reply did not.
    async fn send<T: DeserializeOwned>(&self, request: RequestBuilder, if_lost: &str) -> Result<T, Fault> {
        let reply = self.exchange(request).await.map_err(|lost| match lost {
            Lost::Cut(words) => Fault::failed(words + if_lost),
            other => Fault::failed(other),
        })?;
        if reply.status.is_success() {
            return serde_json::from_slice(&reply.body).map_err(|_| self.foreign(reply.status));
        }
        Err(reply.problem().map_or_else(|| self.foreign(reply.status), Problem::advised))
    }

    async fn exchange(&self, request: RequestBuilder) -> Result<Reply, Lost> {
        let base = &self.base;
        let lost = |error: reqwest::Error| {
            let cause = cause(&error);
            if error.is_connect() {
                Lost::Unreachable(format!("cannot reach SENTINEL at {base}: {cause}; set SENTINEL_URL or --url"))
            } else {
                Lost::Cut(format!("no whole reply came from {base}: {cause}"))
            }
        };
        let mut response = request.send().await.map_err(lost)?;
        let (status, mut body) = (response.status(), Vec::new());
        if status.is_redirection() {
            return Err(Lost::Foreign(format!("{base} redirects ({status}), and the token is not sent elsewhere")));
        }
        while let Some(chunk) = response.chunk().await.map_err(lost)? {
            if body.len() + chunk.len() > MOST_REPLY_MIB << 20 {
                return Err(Lost::Foreign(format!("the reply from {base} is larger than {MOST_REPLY_MIB} MiB")));
            }
            body.extend_from_slice(&chunk);
        }
        Ok(Reply { status, body })
    }

    fn foreign(&self, status: StatusCode) -> Fault {
        Fault::failed(format!("the reply from {} ({status}) is not one of this version of SENTINEL", self.base))
    }
}

/// The message never quotes the text, which may hold a password.
fn base_url(source: &str, text: &str) -> Result<Url, Fault> {
    let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or_else(|| Fault::unusable(format!("{source} must be an address such as {USUAL_URL}")))?;
    if !url.username().is_empty() || url.password().is_some() || url.query().is_some() || url.fragment().is_some() {
        return Err(Fault::unusable(format!("{source} may not have a user, a password, a query or a fragment")));
    }
    Ok(url)
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.to_canonical().is_loopback())
}

fn authorization() -> Result<Option<HeaderValue>, Fault> {
    for name in ["SENTINEL_TOKEN", "SENTINEL_API_TOKEN"] {
        let Some(token) = config::variable(name)? else { continue };
        let mut header = HeaderValue::try_from(format!("Bearer {token}"))
            .map_err(|_| Fault::unusable(format!("{name} has a character that no token has")))?;
        header.set_sensitive(true);
        return Ok(Some(header));
    }
    Ok(None)
}

/// The innermost error, which is the one that says what happened.
fn cause(error: &(dyn Error + 'static)) -> Redacted {
    let innermost = std::iter::successors(Some(error), |&error| error.source()).last();
    Redacted::new(innermost.unwrap_or(error).to_string())
}
