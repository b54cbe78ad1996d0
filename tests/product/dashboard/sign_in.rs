use std::fs;

use crate::support::*;

fn is_signed_in(visitor: &Visitor, server: &Server) -> bool {
    let statuses = ["/", "/investigations"].map(|path| visitor.get(server, path).status);
    assert!(matches!(statuses, [200, 200] | [303, 401]), "{statuses:?}");
    statuses[0] == 200
}

#[test]
fn no_page_is_shown_before_signing_in_and_signing_in_leads_back_to_it() {
    let server = Server::start(&[], &[]);
    let page = page_of(&server.incident("triggered", "Q1"));
    for path in ["/?q=a.b", &page, &format!("{page}/post-mortem"), "/ui/supervision"] {
        let away = server.send("GET", path, &[], "");
        assert_eq!((away.status, away.text.as_str()), (303, ""));
        let form = server.send("GET", away.header("location").unwrap(), &[], "").text;
        // As it might be pasted.
        let (action, body) = form_in(&form, "Sign in", &[("token", &format!(" {OPERATOR}\r\n"))]);
        assert_eq!(server.send("POST", &action, &[], &body).header("location"), Some(path));
        assert_eq!(server.get(path).status, 200);
        assert_eq!(server.send("GET", path, &[("authorization", "Bearer wrong")], "").status, 401);
    }
    for next in
        ["//example.com", "/\\example.com", "https://example.com", "/ui/../oauth/slack/install", "/ui/x\r\ny: z"]
    {
        let reply = server.send("POST", "/sign-in", &[], &encoded(&[("token", OPERATOR), ("next", next)]));
        assert_eq!(reply.header("location"), Some("/"), "{next}");
    }
}

#[test]
fn the_cookie_is_out_of_a_scripts_reach_and_neither_it_nor_the_token_is_stored() {
    let server = Server::start(&[], &[("SENTINEL_ALERT_TOKEN", "alerts-only")]);
    let attempt = |token, headers| server.send("POST", "/sign-in", headers, &encoded(&[("token", token)]));
    let reply = attempt(OPERATOR, &[]);
    let cookie = reply.header("set-cookie").unwrap();
    assert!(cookie.ends_with("; HttpOnly; SameSite=Lax") && !cookie.contains(OPERATOR), "{cookie}");
    assert!(attempt(OPERATOR, &[("x-forwarded-proto", "https")]).header("set-cookie").unwrap().ends_with("; Secure"));
    let secret = all_of(cookie, "^sentinel=([0-9a-f]{64});").remove(0);
    for file in files_in(server.folder()) {
        let stored = String::from_utf8_lossy(&fs::read(&file).unwrap()).into_owned();
        assert!(!stored.contains(&secret) && !stored.contains(OPERATOR), "{file:?}");
    }

    for (token, headers, status) in [
        ("wrong-token", &[][..], 401),
        ("", &[], 401),
        ("alerts-only", &[], 401),
        (OPERATOR, &[("origin", "https://example.com")], 403),
    ] {
        let reply = attempt(token, headers);
        assert_eq!((reply.status, reply.header("set-cookie")), (status, None), "{token}");
        assert!(!reply.text.contains("wrong-token"));
    }
}

#[test]
fn a_sign_in_outlasts_a_restart_and_ends_with_its_token_or_on_request() {
    let mut server = Server::start(&[], &[]);
    let tokens = [server.token("PALICE1"), server.token("PBOBBY2"), OPERATOR.to_owned()];
    let [alice, bob, operator] = tokens.map(|token| Visitor::with_token(&server, &token));
    server.restart();
    assert!([&alice, &bob, &operator].iter().all(|it| is_signed_in(it, &server)));

    let out = alice.submit(&server, &alice.page(&server, "/"), "Sign out", &[]);
    assert!(out.header("set-cookie").unwrap().contains("Max-Age=0"));
    server.set("SENTINEL_API_TOKEN", "another");
    server.restart();
    assert_eq!([&alice, &bob, &operator].map(|it| is_signed_in(it, &server)), [false, true, false]);
    server.run(&["token", "revoke", "--name", "pbobby2"]);
    assert!(!is_signed_in(&bob, &server));
}

#[test]
fn the_link_of_local_mode_signs_in_as_nobody_in_particular_and_production_has_none() {
    let mut server = Server::start(&[], &[("SENTINEL_API_TOKEN", ""), ("SENTINEL_LOG_FORMAT", "json")]);
    let (visitor, link) = (Visitor::by_link(&server), server.sign_in_link().unwrap().replace(server.url(), ""));
    assert_eq!(visitor.get(&server, "/me").body["type"], "operator");
    assert!(server.log().lines().all(|line| serde_json::from_str::<serde_json::Value>(line).is_ok()));

    server.restart();
    assert_eq!((server.send("GET", &link, &[], "").status, is_signed_in(&visitor, &server)), (401, true));
    server.set("SENTINEL_ENV", "production");
    server.restart();
    assert_eq!((server.sign_in_link(), is_signed_in(&visitor, &server)), (None, false));
}
