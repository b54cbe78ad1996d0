//! GitHub, at the server's root and, as Enterprise Server, under `/api/v3`.

mod auth;
mod drafts;
mod history;
mod issues;
mod routes;

use std::sync::{Arc, Mutex, MutexGuard};

use chrono::Utc;
use serde_json::{Value, json};

use self::{auth::Tokens, history::Repository};
pub use self::{
    auth::{pkcs1_key, pkcs8_key},
    drafts::Drafts,
    issues::{Issue, Tracker},
};
use crate::{Request, Response, StandIn, Story};

pub const TOKEN: &str = "ghp_standInStandInStandInStandIn00000001";
pub const APP_ID: u64 = 424_242;
pub const INSTALLATION_ID: u64 = 7_000_000_001;
/// Where the story's deploys went. Each went to `staging` first.
pub const ENVIRONMENT: &str = "production";

pub struct GitHub {
    pub server: StandIn,
    state: Arc<State>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Comment {
    /// `OWNER/NAME#7`.
    pub place: String,
    pub body: String,
}

impl Comment {
    /// `index` is its place among all comments.
    pub fn link(&self, index: usize) -> String {
        format!("https://github.com/{}#issuecomment-{}", self.place.replace('#', "/issues/"), 5_000_000_000 + index)
    }
}

struct State {
    repositories: Vec<Repository>,
    tokens: Tokens,
    comments: Mutex<Vec<Comment>>,
    tracker: Arc<Mutex<Tracker>>,
    largest_page: Mutex<usize>,
}

impl GitHub {
    pub fn start(story: &Story) -> Self {
        let files = story.json("catalog.json")["repository"]["files"].as_object().cloned().unwrap_or_default();
        let files = files.into_iter().map(|(path, text)| (path, history::text(&text).to_owned())).collect();
        let state = Arc::new(State {
            repositories: Repository::all(story),
            tokens: Tokens::default(),
            comments: Mutex::default(),
            tracker: Arc::new(Mutex::new(Tracker { files, ..Tracker::default() })),
            largest_page: Mutex::new(100),
        });
        let served = Arc::clone(&state);
        Self { server: StandIn::start(move |request| served.answer(request)), state }
    }

    /// Oldest first.
    pub fn comments(&self) -> Vec<Comment> {
        self.state.comments.lock().unwrap().clone()
    }

    pub fn tracker(&self) -> MutexGuard<'_, Tracker> {
        self.state.tracker.lock().unwrap()
    }

    pub fn shared_tracker(&self) -> Arc<Mutex<Tracker>> {
        Arc::clone(&self.state.tracker)
    }

    /// Accepts this token too.
    pub fn accept(&self, token: &str) {
        self.state.tokens.accept(token);
    }

    /// Refuses every token that it has given out or been told to accept.
    pub fn revoke_tokens(&self) {
        self.state.tokens.revoke();
    }

    pub fn cut_pages_at(&self, items: usize) {
        *self.state.largest_page.lock().unwrap() = items;
    }
}

/// A request, with what is needed to page its answer.
struct Asked<'a> {
    request: &'a Request,
    /// The URL by which GitHub would link to it, without the query.
    canonical: String,
    largest_page: usize,
}

impl State {
    fn answer(&self, request: &Request) -> Response {
        if request.header("user-agent").is_none() {
            return error(403, "Request forbidden by administrative rules. Send a User-Agent header.");
        }
        if request.header("x-github-api-version").is_some_and(|version| version != "2022-11-28") {
            return error(400, "That API version is not supported.");
        }
        let base = if request.path.starts_with("/api/v3/") { "/api/v3" } else { "" };
        let segments: Vec<_> = request.path[base.len()..].split('/').skip(1).map(decoded).collect();
        let segments: Vec<_> = segments.iter().map(String::as_str).collect();
        let response = self.route(request, base, &segments).unwrap_or_else(|| error(404, "Not Found"));
        let quota = [("limit", 5000), ("remaining", 4999), ("used", 1), ("reset", Utc::now().timestamp() + 3600)];
        quota
            .into_iter()
            .fold(response, |response, (name, value)| response.header(&format!("x-ratelimit-{name}"), value))
    }

    fn route(&self, request: &Request, base: &str, segments: &[&str]) -> Option<Response> {
        let bearer = request.header("authorization").and_then(|it| it.strip_prefix("Bearer ")).unwrap_or_default();
        let is_for_app = matches!(segments, ["app", ..] | ["repos", _, _, "installation"]);
        if is_for_app && !auth::is_our_app(bearer) {
            return Some(error(401, "A JSON web token could not be decoded"));
        }
        if !is_for_app && !self.tokens.accepts(bearer) {
            return Some(error(401, "Bad credentials"));
        }
        let installation = |repository: &Repository| json!({"id": INSTALLATION_ID, "app_id": APP_ID, "account": {"login": repository.name.split('/').next()}});
        let (repository, rest) = match (request.method.as_str(), segments) {
            ("GET", ["rate_limit"]) => return ok(json!({"resources": {"core": {"limit": 5000, "remaining": 4999}}})),
            ("GET", ["app", "installations"]) => {
                return ok(self.repositories.iter().take(1).map(installation).collect());
            }
            ("GET", ["repos", owner, name, "installation"]) => return ok(installation(self.named(owner, name)?)),
            ("POST", ["app", "installations", id, "access_tokens"]) if *id == INSTALLATION_ID.to_string() => {
                return Some(Response::json(201, &self.tokens.grant()));
            }
            ("POST", ["graphql"] | ["api", "graphql"]) if base.is_empty() => return ok(self.graphql(&request.json())),
            ("GET", ["search", "issues"]) => return self.tracker.lock().unwrap().search(&request.parameter("q")?),
            (_, ["repos", owner, name, rest @ ..]) => (self.named(owner, name)?, rest),
            (_, ["repositories", id, rest @ ..]) => {
                (self.repositories.iter().find(|it| it.id.to_string() == *id)?, rest)
            }
            _ => return None,
        };
        let canonical =
            format!("http://{}{base}/repositories/{}/{}", request.header("host")?, repository.id, rest.join("/"));
        let asked = Asked { request, canonical, largest_page: *self.largest_page.lock().unwrap() };
        match (request.method.as_str(), rest) {
            (_, ["issues", number, "comments"]) => {
                (repository.pull(number).is_some() || self.tracker.lock().unwrap().has(repository, number))
                    .then_some(())?;
                Some(self.comments(&asked, format!("{}#{number}", repository.name)))
            }
            (_, ["issues" | "labels", ..]) => issues::route(&self.tracker, repository, rest, &asked),
            ("GET", []) => {
                let mut home = routes::home(repository);
                home["private"] = self.tracker.lock().unwrap().is_private.into();
                ok(home)
            }
            (_, ["contents", _, ..] | ["git", "refs"] | ["pulls"]) => {
                drafts::route(&mut self.tracker.lock().unwrap(), repository, rest, &asked)
            }
            ("GET", _) => routes::get(repository, rest, &asked),
            _ => None,
        }
    }

    fn named(&self, owner: &str, name: &str) -> Option<&Repository> {
        self.repositories.iter().find(|it| it.name.eq_ignore_ascii_case(&format!("{owner}/{name}")))
    }

    fn comments(&self, asked: &Asked<'_>, place: String) -> Response {
        let mut comments = self.comments.lock().unwrap();
        let shown = |index: usize, it: &Comment| json!({"id": 5_000_000_000 + index, "html_url": it.link(index), "body": it.body, "user": {"login": "sentinel"}});
        if asked.request.method == "GET" {
            let here = comments.iter().enumerate().filter(|(_, comment)| comment.place == place);
            return asked.page(here.map(|(index, comment)| shown(index, comment)).collect(), |page| page);
        }
        match asked.request.json()["body"].as_str().filter(|body| (1..=65_536).contains(&body.chars().count())) {
            Some(body) => {
                comments.push(Comment { place, body: body.to_owned() });
                Response::json(201, &shown(comments.len() - 1, comments.last().unwrap()))
            }
            None => error(422, "Validation Failed"),
        }
    }

    /// Only blame, whose arguments must be variables.
    fn graphql(&self, body: &Value) -> Value {
        let argument = |name: &str| {
            let (_, rest) = body["query"].as_str()?.split_once(&format!("{name}:$"))?;
            body["variables"][rest.split([',', ')']).next()?].as_str()
        };
        let [Some(owner), Some(name), Some(revision), Some(path)] =
            ["owner", "name", "expression", "path"].map(argument)
        else {
            return json!({"errors": [{"message": "This stand-in answers only a question about blame"}]});
        };
        let Some(repository) = self.named(owner, name) else {
            let message = format!("Could not resolve to a Repository with the name '{owner}/{name}'.");
            return json!({"data": {"repository": null}, "errors": [{"type": "NOT_FOUND", "path": ["repository"], "message": message}]});
        };
        let object = repository.find(revision).map(|at| json!({"blame": {"ranges": repository.blame(at, path)}}));
        json!({"data": {"repository": {"object": object}}})
    }
}

impl Asked<'_> {
    fn parameter(&self, name: &str) -> Option<String> {
        self.request.parameter(name)
    }

    /// One page of the items, in the reply that `wrap` makes of it.
    fn page(&self, items: Vec<Value>, wrap: impl FnOnce(Value) -> Value) -> Response {
        let number = |name, usual: usize| self.parameter(name).and_then(|it| it.parse().ok()).unwrap_or(usual).max(1);
        let (size, page) = (number("per_page", 30).min(self.largest_page), number("page", 1));
        let last = items.len().div_ceil(size);
        let response = Response::json(200, &wrap(items.into_iter().skip((page - 1) * size).take(size).collect()));
        let link = |page: usize| {
            let mut query = form_urlencoded::Serializer::new(String::new());
            query.extend_pairs(self.request.query.iter().filter(|(name, _)| name != "page"));
            format!("<{}?{}>", self.canonical, query.append_pair("page", &page.to_string()).finish())
        };
        if page >= last {
            return response;
        }
        response.header("link", format!(r#"{}; rel="last", {}; rel="next""#, link(last), link(page + 1)))
    }
}

fn ok(body: Value) -> Option<Response> {
    Some(Response::json(200, &body))
}

fn error(status: u16, message: &str) -> Response {
    Response::json(status, &json!({"message": message, "documentation_url": "https://docs.github.com/rest"}))
}

fn decoded(segment: &str) -> String {
    let escaped = segment.replace('+', "%2B").replace('&', "%26").replace('=', "%3D");
    form_urlencoded::parse(escaped.as_bytes()).map(|(text, _)| text).collect()
}
