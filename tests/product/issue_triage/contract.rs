//! Every request of a run, against GitHub's specification.

use std::collections::BTreeSet;

use sentinel_stand_ins::contract::Spec;

use super::{model::sleuth, publication::whole_report, *};

#[test]
#[ignore = "needs SENTINEL_SHARED"]
fn every_request_fits_the_specification() {
    let model = sleuth();
    let desk = Desk::new().with(&model);
    let (old, issue) = (desk.add("Cart lost", &[]), desk.add("Cart?", &["needs-triage"]));
    desk.triage(None, None, &[]).json();
    desk.triage(None, Some(&whole_report(&old)), &[]).json();
    desk.triage(Some(&issue), Some(&one("wontfix")), &[]).json();

    let (spec, mut kinds) = (Spec::load("github/openapi.json"), BTreeSet::new());
    for request in desk.github.server.requests() {
        let route = request.path.replace(&format!("/repos/{}", desk.repository), "").replace(char::is_numeric, "");
        let kind = format!("{} {route}", request.method);
        // Listing labels was trimmed from this copy of the specification.
        assert_eq!(spec.has_route(&request), kind != "GET /labels", "{kind}");
        if spec.has_route(&request) {
            spec.check(&request);
        }
        kinds.insert(kind);
    }
    let expected = "DELETE /issues//labels/needs-triage, GET , GET /commits, GET /contents/src/cart.rs, GET /issues, \
        GET /issues/, GET /issues//comments, GET /labels, GET /search/issues, PATCH /issues/, POST /issues, \
        POST /issues//comments, POST /issues//labels";
    assert_eq!(Vec::from_iter(kinds).join(", "), expected);
}
