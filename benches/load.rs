//! Signed webhooks over kept connections, from one thread, so that the load takes little from what it measures.

use std::{
    cell::Cell,
    ops::Range,
    time::{Duration, Instant},
};

use chrono::Utc;
use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
};

use crate::support::{WEBHOOK_SECRET, signature};

pub const CONNECTIONS: usize = 64;

/// Whole requests, each for another Incident.
pub fn webhooks(numbers: Range<usize>) -> Vec<String> {
    let pattern = triggered().to_string();
    let request = |number: usize| {
        // PagerDuty's ids come in no order, which an index feels.
        let body =
            pattern.replace("QNUMBER", &format!("Q{:013X}", (number as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15)));
        let head = "POST /webhooks/pagerduty HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json";
        let (signature, length) = (signature(WEBHOOK_SECRET, &body), body.len());
        format!("{head}\r\nx-pagerduty-signature: {signature}\r\ncontent-length: {length}\r\n\r\n{body}")
    };
    numbers.map(request).collect()
}

/// With the fields that PagerDuty documents for the event, which come to about 1.6 kB.
fn triggered() -> Value {
    let reference = |kind: &str, path: &str, id: &str, summary: &str| {
        json!({
            "id": id, "type": format!("{kind}_reference"), "summary": summary,
            "self": format!("https://api.pagerduty.com/{path}/{id}"),
            "html_url": format!("https://shop.pagerduty.com/{path}/{id}"),
        })
    };
    let now = Utc::now().format("%FT%T%.3fZ").to_string();
    let data = json!({
        "id": "QNUMBER", "type": "incident", "number": 1, "status": "triggered", "title": "Checkout is slow",
        "self": "https://api.pagerduty.com/incidents/QNUMBER", "html_url": "https://shop.pagerduty.com/incidents/QNUMBER",
        "incident_key": "key-QNUMBER", "incident_type": {"name": "incident_default"}, "urgency": "high",
        "created_at": now, "reopened_at": null, "conference_bridge": null, "resolve_reason": null,
        "service": reference("service", "services", "PSERV01", "checkout-service"),
        "assignees": [reference("user", "users", "PUSER01", "On call")],
        "escalation_policy": reference("escalation_policy", "escalation_policies", "PPOLI01", "Checkout"),
        "teams": [reference("team", "teams", "PTEAM01", "Shop")],
        "priority": reference("priority", "priorities", "PPRIO01", "P1"),
    });
    json!({"event": {
        "id": "event-QNUMBER", "event_type": "incident.triggered", "resource_type": "incident", "occurred_at": now,
        "agent": null, "client": null, "data": data,
    }})
}

pub struct Answer {
    pub status: u16,
    pub took: Duration,
}

/// Without an `interval`, each connection sends as soon as it has its last answer. With one, a request is timed from
/// when it was due, so that one which had to wait for a connection counts that wait.
pub fn send(url: &str, requests: &[String], interval: Option<Duration>) -> Vec<Answer> {
    let (address, next, start) = (url.trim_start_matches("http://"), Cell::new(0), Instant::now());
    let connection = async |_| {
        let mut stream = BufReader::new(TcpStream::connect(address).await.unwrap());
        stream.get_ref().set_nodelay(true).unwrap();
        let mut answers = Vec::new();
        while let Some(request) = requests.get(next.get()) {
            let number = next.replace(next.get() + 1) as u32;
            let due = interval.map_or_else(Instant::now, |interval| start + interval * number);
            if interval.is_some() {
                tokio::time::sleep_until(due.into()).await;
            }
            stream.write_all(request.as_bytes()).await.unwrap();
            answers.push(Answer { status: read_reply(&mut stream).await, took: due.elapsed() });
        }
        answers
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(join_all((0..CONNECTIONS).map(&connection))).into_iter().flatten().collect()
}

async fn read_reply(stream: &mut BufReader<TcpStream>) -> u16 {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        assert_ne!(stream.read_line(&mut head).await.unwrap(), 0, "the connection was closed");
    }
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap().parse().unwrap();
    stream.read_exact(&mut vec![0; length]).await.unwrap();
    head["HTTP/1.1 ".len()..][..3].parse().unwrap()
}
