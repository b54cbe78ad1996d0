//! One node's dashboard shows what happens on the others.

use crate::{backing::*, support::*};

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn a_sign_in_and_a_stream_work_on_any_node_and_supervision_shows_them_all() {
    let backing = Backing::start();
    let mut nodes = at_once(2, |_| backing.node(GOLDEN, &[]));
    let (id, token) = (nodes[0].incident("triggered", "Q1"), nodes[0].token("PALICE1"));
    let (visitor, other) = (Visitor::with_token(&nodes[0], &token), text(&tree(&nodes[0])["node"]).to_owned());
    let mut stream = Stream::of(&nodes[1], &format!("/investigations/{id}/events"), &[("cookie", &visitor.cookie)]);
    let page = visitor.page_with(&nodes[1], &page_of(&id), "Yes, roll it back");
    assert_eq!(visitor.submit(&nodes[0], &page, "Yes, roll it back", &[]).status, 303);
    assert!(stream.any(|(_, event)| event["event"] == "finished"));

    let page = visitor.page_with(&nodes[1], "/ui/supervision", "Reported ");
    assert!(page.split_once(&format!("node-{other}")).unwrap().1.contains("replay/metrics"), "{page}");
    nodes[0].kill();
    visitor.page_with(&nodes[1], "/ui/supervision", "Its lease lapsed");
}
