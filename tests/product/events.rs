//! The events route.

use serde_json::Value;

use crate::support::*;

const BEARER: (&str, &str) = ("authorization", "Bearer operator-token");

#[test]
fn a_stream_gives_the_audit_trail_as_it_grows_and_resumes_after_a_restart() {
    let mut server = Server::replaying("golden_path");
    let (id, token) = (server.incident("triggered", "Q1"), server.token("PALICE1"));
    let (path, mut seen) = (format!("/investigations/{id}/events"), Vec::new());
    let mut read_until = |stream: Stream, wanted: &str| {
        let mut stream = stream.inspect(|(_, event)| seen.push(event.clone()));
        stream.find(|(_, event)| event["event"] == wanted).unwrap().0
    };
    let last = read_until(Stream::of(&server, &path, &[BEARER]), "approval_requested");

    server.restart();
    // A browser that comes back sends the header, and the query that it began with.
    let resumed = Stream::of(&server, &format!("{path}?after=1"), &[BEARER, ("last-event-id", &last)]);
    server.decide(&server.status(&id), &token, "PALICE1", "approve");
    read_until(resumed, "finished");
    let trail: Value = server.audit(&id);
    assert_eq!(seen, items(&trail["events"])[..seen.len()]);
}

#[test]
fn a_stream_is_refused_with_its_reason_and_ends_with_its_token_or_its_server() {
    let mut server = Server::start(&[], &[]);
    let path = format!("/investigations/{}/events", server.incident("triggered", "Q1"));
    assert_eq!(server.get("/investigations/none/events").body["reason"], "not_found");
    assert_eq!(server.get(&format!("{path}?after=soon")).body["error"], "an event's id is a whole number");

    let personal = Stream::of(&server, &path, &[("authorization", &format!("Bearer {}", server.token("PALICE1")))]);
    server.run(&["token", "revoke", "--name", "palice1"]);
    assert_ne!(personal.count(), 0);

    let mut streams = Vec::from_iter((0..256).map(|_| Stream::of(&server, &path, &[BEARER])));
    assert_eq!(server.get(&path).body["reason"], "busy");
    assert!(streams[0].next().is_some());
    server.signal("TERM");
    // One that was cut off, and not ended, would panic here.
    streams.swap_remove(0).for_each(drop);
    drop(streams);
    assert_eq!(server.exit_code(), Some(0));
}
