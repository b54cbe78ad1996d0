//! Someone at the dashboard, with a cookie and no script.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use regex::Regex;

use super::{Reply, Server, eventually};

pub struct Visitor {
    /// `name=value`
    pub cookie: String,
}

impl Visitor {
    pub fn with_token(server: &Server, token: &str) -> Self {
        Self::given(&server.send("POST", "/sign-in", &[], &encoded(&[("token", token)])))
    }

    pub fn by_link(server: &Server) -> Self {
        Self::given(&server.send("GET", &server.sign_in_link().unwrap().replace(server.url(), ""), &[], ""))
    }

    fn given(reply: &Reply) -> Self {
        assert_eq!(reply.status, 303, "{}", reply.text);
        Self { cookie: reply.header("set-cookie").unwrap().split(';').next().unwrap().to_owned() }
    }

    pub fn get(&self, server: &Server, path: &str) -> Reply {
        server.send("GET", path, &[("cookie", &format!("other=1; {}", self.cookie))], "")
    }

    pub fn page(&self, server: &Server, path: &str) -> String {
        let reply = self.get(server, path);
        assert_eq!(reply.status, 200, "{path}: {}", reply.text);
        reply.text
    }

    pub fn page_with(&self, server: &Server, path: &str, wanted: &str) -> String {
        eventually(wanted, || Some(self.page(server, path)).filter(|page| page.contains(wanted)))
    }

    /// Sends the first form of `page` that holds `words`, with its hidden fields and these.
    pub fn submit(&self, server: &Server, page: &str, words: &str, typed: &[(&str, &str)]) -> Reply {
        let (action, body) = form_in(page, words, typed);
        server.send("POST", &action, &[("cookie", &self.cookie), ("origin", server.url())], &body)
    }
}

/// Its action and its body. What is `typed` replaces a hidden field of the same name.
pub fn form_in(page: &str, words: &str, typed: &[(&str, &str)]) -> (String, String) {
    let mut forms = page.split("<form ").skip(1).map(|rest| rest.split_once("</form>").unwrap().0);
    let form = forms.find(|form| form.contains(words)).unwrap_or_else(|| panic!("no form has {words:?}: {page}"));
    let hidden = Regex::new(r#"type="hidden" name="([^"]*)" value="([^"]*)""#).unwrap();
    let hidden = hidden.captures_iter(form).map(|it| it.extract().1.into());
    let fields: Vec<(&str, &str)> =
        hidden.filter(|(name, _)| typed.iter().all(|it| it.0 != *name)).chain(typed.to_vec()).collect();
    (all_of(form, r#"action="([^"]*)""#).remove(0), encoded(&fields))
}

pub fn encoded(fields: &[(&str, &str)]) -> String {
    let pairs = fields.iter().map(|(name, value)| format!("{name}={}", utf8_percent_encode(value, NON_ALPHANUMERIC)));
    Vec::from_iter(pairs).join("&")
}

/// What the one group of `pattern` holds, each time that it matches.
pub fn all_of(page: &str, pattern: &str) -> Vec<String> {
    Regex::new(pattern).unwrap().captures_iter(page).map(|it| it[1].replace("&amp;", "&")).collect()
}

pub fn page_of(id: &str) -> String {
    format!("/ui/investigations/{id}")
}

/// Would run a script, or break out of an attribute, if it were taken for markup.
pub const MARKUP: &str = r#""'></title><img src=x onerror=alert(1)><script>alert(2)</script>"#;

/// The golden path with markup in its alert's title, in a new log line, and in a commit and its pull request.
pub fn scenario_with_markup() -> super::Copy {
    let (copy, markup) = (super::Copy::of("golden_path"), MARKUP.replace('"', "\\\""));
    copy.edit("incident.json", |text| text.replace("p95 latency above", &format!("TITLE{markup}")));
    copy.edit("code.json", |text| text.replace("Consider recent", &format!("COMMIT{markup}")));
    let line = |second| {
        format!(r#"{{"time":"2026-03-10T14:29:{second}Z","service":"payment-service","message":"ERROR LOG{markup}"}}"#)
    };
    copy.edit("logs.jsonl", |text| text + &Vec::from_iter((10..50).map(line)).join("\n"));
    copy
}
