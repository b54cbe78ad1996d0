//! What a service's dashboard shows. Datadog gives only its widgets' queries, so they are run here.

use futures_util::future::join_all;
use sentinel_domain::{
    ServiceName, Window,
    evidence::{GapReason, Shortfall},
    figure::count,
    observation::{Panel, Reading},
};
use serde_json::Value;

use super::{
    Datadog,
    listing::{List, gathered, text},
    tags::Word,
};
use crate::{
    fields::items,
    http::Call,
    source::{Answer, Freshness},
};

const MOST_REQUESTS: usize = 12;
const MOST_LINES: usize = 10;
const MOST_QUERY_BYTES: usize = 4000;

/// One request of a widget.
enum Graph {
    Classic(String),
    Formulas { queries: Vec<(String, String)>, formulas: Vec<String> },
}

pub async fn panels(datadog: &Datadog, service: &ServiceName, window: Window) -> Answer<Reading<Panel>> {
    let (scope, tag) = datadog.one(service)?;
    let listed = List::DASHBOARDS.read(&datadog.dashboards, Call::get(["api", "v1", "dashboard"])).await?;
    let is_own =
        |it: &&Value| [&tag.to_string(), &service.to_lowercase()].iter().any(|name| names(&text(&it["title"]), name));
    let Some(found) = listed.iter().filter(is_own).min_by_key(|it| (text(&it["title"]).len(), text(&it["id"]))) else {
        let gap = Shortfall::new(GapReason::Empty, format!("no Datadog dashboard has {tag} in its title"));
        return Ok(Reading { truncated: listed.truncated, ..Reading::lacking(gap) });
    };
    let reply = datadog.dashboards.json::<Value>(Call::get(["api", "v1", "dashboard", &text(&found["id"])])).await?;
    let binding = Binding { variables: &reply.body["template_variables"], env: &scope.env, service: &tag };

    let (mut graphs, mut skipped) = (Vec::new(), 0_u64);
    let mut widgets: Vec<&Value> = items(&reply.body["widgets"]).rev().collect();
    while let Some(definition) = widgets.pop().map(|widget| &widget["definition"]) {
        widgets.extend(items(&definition["widgets"]).rev());
        for request in items(&definition["requests"]).take_while(|_| graphs.len() <= MOST_REQUESTS).collect::<Vec<_>>()
        {
            match binding.graph(request) {
                Some(graph) => graphs.push((text(&definition["title"]), graph)),
                None => skipped += 1,
            }
        }
    }
    let dashboard = text(&reply.body["title"]);
    let drawn = graphs.iter().take(MOST_REQUESTS).map(|(title, graph)| draw(datadog, &dashboard, title, graph, window));
    let mut reading = gathered("a graph", join_all(drawn).await)?;
    reading.truncated |= graphs.len() > MOST_REQUESTS;
    if skipped > 0 {
        let detail =
            format!("{dashboard} has {} of something other than this environment's metrics", count(skipped, "graph"));
        reading.gaps.push(Shortfall::new(GapReason::Unreadable, detail));
    }
    Ok(reading)
}

async fn draw(
    datadog: &Datadog,
    dashboard: &str,
    title: &str,
    graph: &Graph,
    window: Window,
) -> Answer<Reading<Panel>> {
    let lines = match graph {
        Graph::Classic(query) => datadog.classic(query, window).await?,
        Graph::Formulas { queries, formulas } => datadog.formulas(queries, formulas, window, Freshness::Shared).await?,
    };
    let panels = lines.iter().take(MOST_LINES).map(|line| {
        let title = match line.tags.joined() {
            group if !group.is_empty() => format!("{title} ({group})"),
            _ if lines.len() > 1 => format!("{title} ({})", line.query.saturating_add(1)),
            _ => title.to_owned(),
        };
        Panel { dashboard: dashboard.to_owned(), title, samples: line.samples() }
    });
    Ok(Reading { truncated: lines.len() > MOST_LINES, ..panels.collect() })
}

/// Whether a title has the name in whole words: `Web API: overview` has `web-api`, and `web-api-v2` does not.
fn names(title: &str, name: &str) -> bool {
    let title = title.to_lowercase();
    let words = title.split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c)).filter(|word| !word.is_empty());
    let title = format!(" {} ", words.collect::<Vec<_>>().join(" "));
    [name.to_owned(), name.replace(['-', '_', ':', '/'], " ")].iter().any(|name| title.contains(&format!(" {name} ")))
}

/// Whether a query keeps to environments of which ours is none, or leaves ours out.
pub fn names_another_env(query: &str, env: &Word) -> bool {
    let terms = || query.split(|c: char| c.is_whitespace() || "{}(),\"\\".contains(c));
    let fits = |value: &str| value.strip_suffix('*').map_or(env.is(value), |start| env.to_string().starts_with(start));
    let named: Vec<&str> = terms().filter_map(|term| term.strip_prefix("env:")).filter(|it| !it.is_empty()).collect();
    let mut excluded = terms().filter_map(|term| term.strip_prefix(['!', '-'])?.strip_prefix("env:"));
    excluded.any(fits) || !(named.is_empty() || named.into_iter().any(fits))
}

struct Binding<'a> {
    variables: &'a Value,
    env: &'a Word,
    service: &'a Word,
}

impl Binding<'_> {
    /// `None` unless it is made of this environment's metrics alone.
    fn graph(&self, request: &Value) -> Option<Graph> {
        if let Some(query) = request["q"].as_str() {
            return self.query(query).map(Graph::Classic);
        }
        let queries = items(&request["queries"]).map(|query| {
            let metrics = query["query"].as_str().filter(|_| query["data_source"] == "metrics")?;
            Some((query["name"].as_str()?.to_owned(), self.query(metrics)?))
        });
        let queries = queries.collect::<Option<Vec<_>>>().filter(|queries| !queries.is_empty())?;
        let formulas = items(&request["formulas"]).map(|formula| text(&formula["formula"])).collect();
        Some(Graph::Formulas { queries, formulas })
    }

    fn query(&self, query: &str) -> Option<String> {
        let bound = self.bound(Some(query).filter(|query| query.len() <= MOST_QUERY_BYTES)?)?;
        (!names_another_env(&bound, self.env)).then(|| self.scoped(&bound))
    }

    /// Replaces `$name` and `$name.value`. A variable that is neither the service nor the environment has its default.
    fn bound(&self, query: &str) -> Option<String> {
        let mut parts = query.split('$');
        let mut bound = parts.next()?.to_owned();
        for part in parts {
            let end = part.find(|c: char| !c.is_alphanumeric() && !"_-".contains(c)).unwrap_or(part.len());
            let (name, rest) = part.split_at(end);
            let variable = items(self.variables).find(|variable| variable["name"] == name)?;
            let prefix = variable["prefix"].as_str().filter(|prefix| !prefix.is_empty());
            let value = match prefix.unwrap_or(name) {
                "env" => self.env.to_string(),
                "service" => self.service.to_string(),
                _ => variable["defaults"][0].as_str().or(variable["default"].as_str()).unwrap_or("*").to_owned(),
            };
            let prefix = prefix.or(Some(name).filter(|name| matches!(*name, "env" | "service")));
            match (rest.strip_prefix(".value"), prefix) {
                (Some(rest), _) => bound.extend([&value, rest]),
                (None, Some(prefix)) if value != "*" => bound.extend([prefix, ":", &value, rest]),
                (None, _) => bound.extend([&value, rest]),
            }
            if bound.len() > MOST_QUERY_BYTES {
                return None;
            }
        }
        Some(bound)
    }

    /// Narrows every filter to the environment. Commas and the words `AND`, `OR` and `IN` cannot be mixed in one.
    fn scoped(&self, query: &str) -> String {
        let env = format!("env:{}", self.env);
        let narrow = |part: &str| {
            let Some((before, filter)) = part.strip_suffix('}').and_then(|part| part.rsplit_once('{')) else {
                return part.to_owned();
            };
            let has_words = [" AND ", " OR ", " IN ", "NOT "].iter().any(|word| filter.to_uppercase().contains(word));
            match before.trim_end().strip_suffix("by") {
                Some(rest) if rest.is_empty() || rest.ends_with([' ', ')']) => part.to_owned(),
                _ if has_words => format!("{before}{{({filter}) AND {env}}}"),
                _ => {
                    let terms = filter.split(',').map(str::trim).filter(|term| !["", "*", &env].contains(term));
                    format!("{before}{{{}}}", terms.chain([&*env]).collect::<Vec<_>>().join(","))
                }
            }
        };
        query.split_inclusive('}').map(narrow).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_widgets_query_is_bound_to_the_service_and_kept_to_the_environment() {
        let variables = json!([
            {"name": "svc", "prefix": "service", "defaults": ["other"]},
            {"name": "env", "prefix": "env", "default": "staging"},
            {"name": "zone", "prefix": "zone"},
            {"name": "team", "prefix": "team", "defaults": ["core"]},
        ]);
        let (env, service) = (Word::new("prod").unwrap(), Word::new("api").unwrap());
        let query = |query| Binding { variables: &variables, env: &env, service: &service }.query(query);
        assert_eq!(
            query("sum:a{$svc,$env,$zone,$team} by {b}").unwrap(),
            "sum:a{service:api,team:core,env:prod} by {b}"
        );
        assert_eq!(query("avg:a{*}/avg:lobby{app:$svc.value}").unwrap(), "avg:a{env:prod}/avg:lobby{app:api,env:prod}");
        assert_eq!(query("avg:a{b:1 OR b:2}").unwrap(), "avg:a{(b:1 OR b:2) AND env:prod}");
        assert_eq!(["avg:a{env:staging}", "avg:a{!env:prod}", "avg:a{$unknown}"].map(query), [None, None, None]);
    }

    #[test]
    fn a_title_names_a_service_only_in_whole_words() {
        let titles = ["Web API: overview", "[web-api] latency", "web-api-v2", "Cobweb API"];
        assert_eq!(titles.map(|title| names(title, "web-api")), [true, true, false, false]);
    }
}
