//! Any node takes any request, and work moves between nodes.

use std::collections::BTreeSet;

use sentinel_stand_ins::{Story, datadog::Datadog};
use serde_json::json;

use crate::{backing::*, support::*};

/// A node with that many places, whose only source hangs until it is told to behave.
fn held_up(backing: &Backing, places: usize) -> (Server, Datadog) {
    let source = Datadog::start(&Story::built_in("golden_path"));
    source.server.hang();
    let limits = format!("[investigations]\nrunning_at_once = {places}\ncollect_again_after_seconds = []");
    let config = ConfigFile::of(&format!("{limits}\n[datadog]\nurl = {:?}", source.server.url()));
    let keys = [("DD_API_KEY", Datadog::API_KEY), ("DD_APP_KEY", Datadog::APP_KEY)];
    (backing.node(&["--config", config.path()], &keys), source)
}

/// A figure that Redis keeps about the readers of offers. `None` while it has none.
fn of_the_offers(backing: &Backing, name: &str) -> Option<usize> {
    let group = backing.redis.execute(&["XINFO", "GROUPS", "sentinel:offers"]);
    group.lines().skip_while(|line| *line != name).nth(1)?.parse().ok()
}

/// A node's sweep may take as much of a burst as it has places for, so only too few places make sharing certain.
#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn what_is_delivered_to_one_node_fills_the_places_of_all() {
    let backing = Backing::start();
    let pairs = at_once(3, |_| held_up(&backing, 4));
    eventually("all to ask for offers", || (of_the_offers(&backing, "consumers") == Some(3)).then_some(()));

    let intake = &pairs[0].0;
    // A node that is full makes no offer, and a burst may fill it first.
    let mut ids = vec![intake.incident("triggered", "QFIRST")];
    ids.extend(at_once(11, |number| intake.incident("triggered", &format!("Q{number}"))));
    eventually("all to be claimed", || {
        (backing.query("SELECT count(owner) FROM investigations") == "12").then_some(())
    });
    assert_eq!(backing.query("SELECT count(*) FROM investigations GROUP BY owner"), "4\n4\n4");

    for (_, source) in &pairs {
        eventually("each node's source to be asked", || source.server.arrivals().pop());
        source.server.behave();
    }
    for id in &ids {
        eventually("it to end", || (intake.status(id)["status"] != "running").then_some(()));
        assert_ne!(intake.status(id)["status"], "failed");
    }
    eventually("offers to be read", || of_the_offers(&backing, "entries-read").filter(|read| *read > 0));
    eventually("them to be answered", || (of_the_offers(&backing, "pending") == Some(0)).then_some(()));
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn nodes_that_start_together_see_each_other_and_any_of_them_takes_the_approval() {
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
    let mut pairs = [(); 2].map(|()| held_up(&backing, 1));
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
