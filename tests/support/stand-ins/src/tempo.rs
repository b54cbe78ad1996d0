//! Tempo's search and its two routes for one trace. Of TraceQL it reads equalities joined by `&&`, and refuses the rest.

use serde_json::json;

use crate::{
    Request, Response, StandIn, Story,
    spans::{self, Encoding, Span},
};

const LONGEST_SEARCH_SECONDS: i64 = 168 * 3600;

pub struct Tempo {
    pub server: StandIn,
}

impl Tempo {
    /// The one that has the traces. A request that names none is taken to mean it.
    pub const TENANT: &str = "shop";

    pub fn start(story: &Story) -> Self {
        Self::holding(&Span::all_of(story))
    }

    pub fn holding(spans: &[Span]) -> Self {
        let traces = spans::by_trace(spans);
        let server = StandIn::start(move |request| {
            let is_ours = request.header("x-scope-orgid").is_none_or(|tenant| tenant == Self::TENANT);
            let traces = if is_ours { &traces[..] } else { &[] };
            let batches = |id: &str| {
                let id = u128::from_str_radix(id, 16).ok()?;
                Some(spans::otlp(traces.iter().find(|it| u128::from(it[0].trace) == id)?, Encoding::Protobuf))
            };
            let missing = Response::text(404, "text/plain", "404 page not found");
            match request.path.split('/').collect::<Vec<_>>()[1..] {
                ["api", "search"] => {
                    search(traces, request).unwrap_or_else(|why| Response::text(400, "text/plain", why))
                }
                ["api", "traces", id] => batches(id).map_or(missing, |it| Response::json(200, &json!({"batches": it}))),
                ["api", "v2", "traces", id] => {
                    let trace = batches(id).map_or(json!({}), |batches| json!({"resourceSpans": batches}));
                    Response::json(200, &json!({"trace": trace, "metrics": {}}))
                }
                _ => missing,
            }
        });
        Self { server }
    }
}

/// The oldest matches, which is one of the orders that Tempo may give.
fn search(traces: &[Vec<Span>], request: &Request) -> Result<Response, &'static str> {
    let number = |name| request.parameter(name).and_then(|it| it.parse::<u32>().ok()).ok_or("invalid number");
    let (start, end, limit) = (i64::from(number("start")?), i64::from(number("end")?), number("limit")?);
    if end <= start || end - start > LONGEST_SEARCH_SECONDS {
        return Err("invalid range");
    }
    let conditions = request.parameter("q").as_deref().and_then(conditions).ok_or("invalid TraceQL query")?;
    let is_match = |span: &Span| {
        let value = |name: &str| if name == "service.name" { Some(&span.service) } else { span.resource.get(name) };
        (start..end).contains(&span.start.timestamp()) && conditions.iter().all(|(name, it)| value(name) == Some(it))
    };
    let found = traces.iter().filter(|trace| trace.iter().any(is_match)).take(limit as usize);
    let found: Vec<_> = found.map(|trace| json!({"traceID": format!("{:x}", trace[0].trace)})).collect();
    let reply = if found.is_empty() { json!({"metrics": {}}) } else { json!({"traces": found, "metrics": {}}) };
    Ok(Response::json(200, &reply))
}

fn conditions(query: &str) -> Option<Vec<(String, String)>> {
    let (mut rest, mut conditions) = (query.strip_prefix('{')?.trim_start(), Vec::new());
    while rest != "}" {
        if !conditions.is_empty() {
            rest = rest.strip_prefix("&&")?.trim_start();
        }
        let (name, after) = rest.strip_prefix("resource.")?.split_once('=')?;
        let mut literals = serde_json::Deserializer::from_str(after).into_iter::<String>();
        conditions.push((name.trim().to_owned(), literals.next()?.ok()?));
        rest = after[literals.byte_offset()..].trim_start();
    }
    Some(conditions)
}
