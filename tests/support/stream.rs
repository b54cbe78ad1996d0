//! A client of the events route.

use std::{
    io::{BufRead, BufReader, Lines},
    time::Duration,
};

use serde_json::Value;
use ureq::{Agent, BodyReader};

use super::Server;

/// Gives each event with its id, until the server ends the stream.
pub struct Stream(Lines<BufReader<BodyReader<'static>>>);

impl Stream {
    pub fn of(server: &Server, path: &str, headers: &[(&str, &str)]) -> Self {
        // The deadline only keeps a test that hangs from hanging the suite.
        let agent: Agent =
            Agent::config_builder().proxy(None).timeout_global(Some(Duration::from_secs(120))).build().into();
        let request = agent.get(format!("{}{path}", server.url()));
        let reply =
            headers.iter().fold(request, |request, (name, value)| request.header(*name, *value)).call().unwrap();
        assert_eq!(reply.headers()["content-type"], "text/event-stream");
        Self(BufReader::new(reply.into_body().into_reader()).lines())
    }
}

impl Iterator for Stream {
    type Item = (String, Value);

    fn next(&mut self) -> Option<Self::Item> {
        let mut lines = self.0.by_ref().map(Result::unwrap).filter(|line| !matches!(line.as_str(), "" | ":"));
        let (id, data) = (lines.next()?, lines.next()?);
        Some((
            id.strip_prefix("id: ").unwrap().to_owned(),
            serde_json::from_str(data.strip_prefix("data: ").unwrap()).unwrap(),
        ))
    }
}
