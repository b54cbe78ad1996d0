//! A comment on a pull request.

use sentinel_domain::{Name, markdown::JOINER};
use serde::Deserialize;
use serde_json::json;

use super::{
    GitHub,
    pages::{self, PER_PAGE},
    repository::Repository,
    wire,
};
use crate::{
    failures::permanent,
    http::Call,
    issues::Marker,
    source::{Answer, Note},
};

const MOST_PAGES: usize = 10;
/// GitHub takes 65,536 characters.
const MOST_BYTES: usize = 60_000;

#[derive(Clone, Deserialize)]
struct Comment {
    #[serde(rename = "id")]
    _id: u64,
    body: Option<String>,
}

impl GitHub {
    pub(super) async fn comment_once(&self, repository: &Repository, number: u64, note: &Note) -> Answer<Name> {
        let (place, number) = (Name::new(format!("{}#{number}", repository.name)), number.to_string());
        // It shows that the number is no issue's, and says who can read the repository now.
        let pull = self.rest.json::<wire::Pull>(repository.get(&["pulls", &number]).fresh()).await?;
        if pull.body.home().and_then(|home| home.private) != Some(true) {
            return Err(permanent(format!("{} is not private, so anyone could read a comment there", repository.name)));
        }

        let marker = Marker::of(&note.marker);
        let is_ours = |comment: &Comment| comment.body.as_ref().is_some_and(|body| marker.is_on(body));
        let route = repository.route(&["issues", &number, "comments"]);
        let call = Call::get(&route).query("per_page", PER_PAGE).fresh();
        if !pages::until::<Vec<Comment>>(&self.rest, call, MOST_PAGES, is_ours).await?.items.iter().any(is_ours) {
            let body = json!({"body": marker.before(&as_code(note))});
            self.rest.json::<Comment>(Call::post(&route).json(&body).write()).await?;
        }
        Ok(place)
    }
}

/// In a code block GitHub makes no markup, link or mention. Bots read the raw text, hence the joiner.
fn as_code(note: &Note) -> String {
    let mut text = String::new();
    for line in &note.lines {
        // Only the start of a line can close the block, or be a slash command.
        let guard = String::from_iter(line.trim_start().starts_with(['`', '/']).then_some(JOINER));
        let line = format!("{guard}{}\n", line.replace('@', &format!("@{JOINER}")));
        if text.len() + line.len() > MOST_BYTES {
            text.push_str("…\n");
            break;
        }
        text.push_str(&line);
    }
    format!("```text\n{text}```")
}
