use serde_json::json;

use crate::support::*;

fn ids(page: &str) -> Vec<String> {
    all_of(page, r#"<tr id="([^"]*)""#)
}

#[test]
fn those_that_wait_come_first_with_their_time_left_and_the_rest_are_paged_and_searched() {
    let config = ConfigFile::of("[investigations]\nrunning_at_once = 1");
    let server = Server::start(&["--scenario", "golden_path", "--config", config.path()], &[]);
    let (visitor, waiting) = (Visitor::by_link(&server), server.incident("triggered", "Q1"));
    server.status_when(&waiting, "waiting_for_approval");
    let watch = |number| {
        let reply = server.post("/watches", OPERATOR, &json!({"title": format!("Disk & queue {number:02}")}));
        text(&reply.body["investigation_id"]).to_owned()
    };
    let mut watches = Vec::from_iter((0..27).map(watch));
    watches.reverse();

    let first = visitor.page(&server, "/");
    assert_eq!(ids(&first), [std::slice::from_ref(&waiting), &watches[..25]].concat());
    let left: u32 = all_of(&first, r#"data-left="(\d+)""#)[0].parse().unwrap();
    assert!((1..=900).contains(&left) && first.contains("cause: <strong>payment-service"), "{first}");
    let older = |page: &str| visitor.page(&server, &all_of(page, r#"href="([^"]*)" rel="next""#)[0]);
    assert_eq!(ids(&older(&first)), watches[25..]);
    assert_eq!(ids(&older(&visitor.page(&server, "/?q=%26+QUEUE"))), watches[25..]);

    assert_eq!(ids(&visitor.page(&server, "/?q=slow&status=")), [&*waiting]);
    assert_eq!(ids(&visitor.page(&server, "/?status=waiting_for_approval")), [&*waiting]);
    assert!(visitor.page(&server, "/?q=nothing").contains("No Investigation matches"));
    assert_eq!(server.get("/investigations?q=checkout+SLOW").body["investigations"][0]["id"], waiting);
    for (query, words) in [
        ("status=odd", "status: unknown"),
        ("cursor=zz", "cursor"),
        (&format!("q={}", "x".repeat(201)), "200 characters"),
    ] {
        let reply = visitor.get(&server, &format!("/?{query}"));
        assert!(reply.status == 400 && reply.text.contains(words), "{}", reply.text);
    }
}
