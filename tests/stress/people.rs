//! PagerDuty, which sends a delivery again until it is acknowledged, and the person on call, who approves everything.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{
        LazyLock,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    thread::sleep,
    time::Duration,
};

use fastrand::Rng;
use serde_json::{Value, json};
use ureq::{Agent, http::Response};

use crate::{DEADLINE, NODES, SERVICES, fleet::ON_CALL, schedule::Delivery, support::*, world::World};

const SENDERS: usize = 64;

/// It gives up on a node that is paused, which may still act on the request when it wakes.
static AGENT: LazyLock<Agent> = LazyLock::new(|| {
    let config = Agent::config_builder().http_status_as_error(false).proxy(None).max_idle_connections(0);
    config.timeout_global(Some(Duration::from_secs(3))).build().into()
});

fn read(response: Result<Response<ureq::Body>, ureq::Error>) -> Option<(u16, Value)> {
    let mut response = response.ok()?;
    Some((response.status().as_u16(), serde_json::from_str(&response.body_mut().read_to_string().ok()?).unwrap()))
}

/// Gives, for each Incident, the Investigations that its acknowledgements named.
pub fn deliver(world: &World, deliveries: &[Delivery]) -> BTreeMap<String, BTreeSet<String>> {
    let next = AtomicUsize::new(0);
    let send = |_| {
        let mine = std::iter::from_fn(|| deliveries.get(next.fetch_add(1, Ordering::Relaxed)));
        mine.map(|delivery| deliver_one(world, delivery)).collect::<Vec<_>>()
    };
    let mut acknowledged = BTreeMap::<_, BTreeSet<_>>::new();
    for (incident, id) in at_once(SENDERS, send).concat() {
        acknowledged.entry(incident).or_default().insert(id);
    }
    acknowledged
}

fn deliver_one(world: &World, Delivery { at, incident, node }: &Delivery) -> (String, String) {
    sleep(at.saturating_sub(world.began.elapsed()));
    // Services keep joining the storm, so that approvals and rollbacks meet the faults too.
    let newest = incident * SERVICES / crate::INCIDENTS;
    let page = world.fleet.page(*incident, newest.saturating_sub(incident % 8));
    for node in *node.. {
        let request = AGENT.post(format!("{}/webhooks/pagerduty", world.url(node)));
        match read(request.header("x-pagerduty-signature", &page.signature).send(&page.body)) {
            Some((202, body)) => return (page.incident, text(&body["investigation_id"]).to_owned()),
            Some((503, _)) | None => sleep(Duration::from_millis(200)),
            Some(other) => panic!("a delivery was answered {other:?}"),
        }
        assert!(world.began.elapsed() < DEADLINE, "a delivery was never acknowledged");
    }
    unreachable!()
}

/// Sends each approval to every node at once. Gives how often each request's was accepted.
pub fn approve_until(is_over: &AtomicBool, world: &World, seed: u64) -> BTreeMap<String, usize> {
    let (mut rng, mut accepted, bearer) = (Rng::with_seed(seed), BTreeMap::new(), format!("Bearer {}", world.token));
    while !is_over.load(Ordering::Relaxed) {
        sleep(Duration::from_millis(500));
        let url = world.url(rng.usize(..NODES));
        let get = |path: String| read(AGENT.get(format!("{url}{path}")).header("authorization", &bearer).call());
        let Some((200, listed)) = get("/investigations?status=waiting_for_approval&limit=1000".into()) else {
            continue;
        };
        let mut waiting = items(&listed["investigations"]).to_vec();
        rng.shuffle(&mut waiting);
        let one_each: BTreeMap<_, _> = waiting.iter().map(|it| (text(&it["service"]), text(&it["id"]))).collect();
        let statuses = one_each.values().map_while(|id| get(format!("/investigations/{id}")));
        let requests = statuses.map(|(_, mut status)| status["approval_request"].take());
        let open: Vec<_> = requests.filter(|request| request["state"] == "open").collect();

        let approve = |number: usize| {
            let request = &open[number / NODES];
            let body = json!({"request_id": request["id"], "approver_id": ON_CALL, "decision": "approve"});
            let url = format!("{}/investigations/{}/approval", world.url(number), text(&request["investigation_id"]));
            let reply = read(AGENT.post(url).header("authorization", &bearer).send(body.to_string()));
            assert!(!matches!(reply, Some((500, _))), "{reply:?}");
            matches!(reply, Some((200, _))).then(|| text(&request["id"]).to_owned())
        };
        for request in at_once(open.len() * NODES, approve).into_iter().flatten() {
            *accepted.entry(request).or_default() += 1;
        }
    }
    accepted
}
