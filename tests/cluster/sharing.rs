//! Any node takes any request, and work moves between nodes.

use std::collections::BTreeSet;

use sentinel_stand_ins::{Story, datadog::Datadog};
use serde_json::json;

use crate::{backing::*, support::*};

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn nodes_that_start_together_share_the_work_and_any_of_them_takes_the_approval() {
    let backing = Backing::start();
    let nodes = at_once(3, |_| backing.node(GOLDEN, &[]));
    let names = BTreeSet::from_iter(nodes.iter().map(|node| text(&tree(node)["node"]).to_owned()));
    eventually("all to be seen", || {
        let seen = tree(&nodes[0]);
        let live = items(&seen["nodes"]).iter().filter(|node| node["live"] == true);
        (BTreeSet::from_iter(live.map(|node| text(&node["id"]).to_owned())) == names).then_some(())
    });

    let ids = at_once(12, |number| nodes[0].incident("triggered", &format!("Q{number}")));
    let waiting = Vec::from_iter(ids.iter().map(|id| nodes[1].status_when(id, "waiting_for_approval")));
    assert_ne!(backing.query("SELECT count(DISTINCT owner) FROM investigations"), "1");
    let group = backing.redis.execute(&["XINFO", "GROUPS", "sentinel:offers"]);
    assert!(group.contains("consumers\n3\n") && !group.contains("entries-read\n\n"), "{group}");

    let approver = text(&waiting[0]["authorized_approvers"][0]);
    let (token, holder) = (nodes[0].token(approver), &waiting[0]["approval_request"]["investigation_id"]);
    let holder = nodes[2].status(text(holder));
    let answers = at_once(3, |number| nodes[number].decide(&holder, &token, approver, "approve").status);
    assert_eq!(answers.iter().filter(|status| **status < 300).count(), 1, "{answers:?}");
    for id in &ids {
        assert_eq!(nodes[2].status_when(id, "completed")["remediation_result"]["outcome"], "mitigated");
    }
    assert_eq!(backing.query("SELECT count(*) FROM events WHERE event LIKE '%intent_recorded%'"), "1");
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn a_node_that_is_told_to_stop_leaves_no_lease_and_no_work_behind() {
    let backing = Backing::start();
    let mut leaving = backing.node(GOLDEN, &[]);
    let ids = at_once(100, |number| leaving.incident("triggered", &format!("Q{number}")));
    leaving.signal("TERM");
    assert_eq!(leaving.exit_code(), Some(0), "{}", leaving.log());
    assert_eq!(backing.query("SELECT count(*) FROM nodes"), "0");

    let staying = backing.node(GOLDEN, &[]);
    for id in &ids {
        staying.status_when(id, "waiting_for_approval");
    }
    assert_eq!(items(&tree(&staying)["nodes"]).iter().map(|it| &it["live"]).collect::<Vec<_>>(), [&json!(true)]);
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn a_node_that_is_told_to_stop_hands_an_unfinished_investigation_to_one_that_runs() {
    let backing = Backing::start();
    // Each node has a source of its own, which shows who is at work.
    let mut pairs = [(); 2].map(|()| {
        let source = Datadog::start(&Story::built_in("golden_path"));
        source.server.hang();
        let once = "[investigations]\ncollect_again_after_seconds = []";
        let config = ConfigFile::of(&format!("{once}\n[datadog]\nurl = {:?}", source.server.url()));
        let keys = [("DD_API_KEY", Datadog::API_KEY), ("DD_APP_KEY", Datadog::APP_KEY)];
        (backing.node(&["--config", config.path()], &keys), source)
    });
    let was_asked = |source: &Datadog| !source.server.arrivals().is_empty();
    let id = pairs[0].0.incident("triggered", "Q1");
    let owner = eventually("a source to be asked", || pairs.iter().position(|(_, source)| was_asked(source)));
    pairs.swap(0, owner);
    let [(mut leaving, _hanging), (staying, source)] = pairs;
    assert!(!was_asked(&source));
    source.server.behave();

    leaving.signal("TERM");
    assert_eq!(leaving.exit_code(), Some(0), "{}", leaving.log());
    assert_eq!(backing.query("SELECT id FROM nodes"), text(&tree(&staying)["node"]));
    eventually("it to end", || (staying.status(&id)["status"] != "running").then_some(()));
    assert_ne!(staying.status(&id)["status"], "failed");
    assert!(was_asked(&source));
}
