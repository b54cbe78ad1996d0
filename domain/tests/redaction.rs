//! What redaction masks, what it leaves alone, and what holds for any text at all.
//!
//! Every credential here is made up. Those in a vendor's format are put together at run time, so that a secret scanner
//! does not report this file.
#![cfg(test)]

mod generated;

use generated::{CREDENTIALS, passphrase, seeded};
use proptest::{prelude::*, sample::select};
use sentinel_domain::{
    Digest, Redacted,
    approval::Refusal,
    redaction::{MAX_TEXT_CHARS, export},
};

/// In each line, exactly what stands between `«` and `»` must be masked.
fn assert_masks_as_marked(lines: &[impl AsRef<str>]) {
    let mut wrong = Vec::new();
    for line in lines.iter().map(AsRef::as_ref) {
        let parts = line.split(['«', '»']).enumerate();
        let expected: String = parts.map(|(at, part)| if at % 2 == 1 { "[redacted]" } else { part }).collect();
        let actual = Redacted::new(line.replace(['«', '»'], ""));
        if actual.as_str() != expected {
            wrong.push(format!("{line}\n  became {actual}"));
        }
    }
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}

#[test]
fn a_named_credential_is_masked_however_it_is_written() {
    assert_masks_as_marked(&[
        "login failed password=«hunter2» user=ana",
        "DB_PASSWORD = «hunter»",
        "password: «hunter»",
        "password=«my.password» password = «a.sword» password=«$1secret»",
        "DB_PASS=«hunter2» SECRET_KEY_BASE=«abc» ENCRYPTION_KEY=«abc» AWS_SECRET_ACCESS_KEY=«ab/cd+ef»",
        r#"{"password":"«two words»","user":"ana"}"#,
        r#"{"password":"«with \" quote»","user":"ana"}"#,
        r#"body="{\"client_secret\":\"«abc»\",\"id\":7}""#,
        "{'api_key': '«abc»', 'page': 2}",
        r#"{:password=>"«abc»"} token := "«abc»""#,
        "Server=db;User Id=app;Pwd=«hunter2»;Timeout=5",
        "GET /v1/items?access_token=«abc123»&page=2&sig=«a%2Fb»",
        "no token: secret: «abc123»",
        "client_secret: «some-plain-words»",
        "X-Api-Key: «0a1b2c3d4e»",
        "token: «AbCdEfGhIjKlMnOp»",
        "migrate --password «hunter2» --token «abc» --verbose",
        "<password>«hunter2»</password>",
        r#"{"name":"DB_PASSWORD","value":"«hunter2»"}"#,
        "ALTER ROLE app WITH PASSWORD '«hunter2»'",
        "CREATE USER app IDENTIFIED BY '«hunter2»'",
        "UPDATE accounts SET password = '«hunter2»' WHERE id = «7»",
        "DD-APPLICATION-KEY: «0a1b2c3d4e»",
    ]);
}

#[test]
fn credentials_in_headers_are_masked() {
    assert_masks_as_marked(&[
        "Authorization: Bearer «abc.def»",
        "authorization: Basic «YTpi»",
        r#"{"Authorization":"Token token=«abc123»"}"#,
        "Authorization: «0a1b2c3d4e»",
        "Authorization: ApiKey «YTpiYw==»",
        "headers=map[Authorization:[Basic «YTpi»] Accept:[*/*]]",
        "sent bearer «0a1b2c3d4e5f6g» upstream",
        "Cookie: «theme=dark; sid=abc123» status=200",
    ]);
}

#[test]
fn a_password_in_a_url_is_masked_and_the_host_is_kept() {
    assert_masks_as_marked(&[
        "postgres://«app:hunter2»@db.internal:5432/app",
        "dsn «app:S3cr3tPw»@tcp(db:3306)/shop",
        "connect «scott/Tiger123»@//db:1521/orcl or «scott/Tiger123»@db:1521/orcl",
        "ran curl -s -u «admin:Pa55w0rd» http://api and mysql -h db -p«Pa55w0rd» shop",
        "redis://«:hunter2»@cache:6379",
        "amqp://«app:p@ss:w0rd»@queue/vhost",
        "postgres://«app:ab/cd+ef»@db/app",
        "https://«0a1b2c3d4e5f6a7b8c9d»@errors.example.com/7",
    ]);
}

#[test]
fn tokens_and_keys_are_masked_by_their_shape() {
    let body = "A1b2C3d4".repeat(5);
    let prefixes = [
        "ghp_",
        "github_pat_",
        "glpat-",
        "xoxb-",
        "sk-",
        "sk_live_",
        "AIza",
        "sentinel_",
        "xoxe.xoxb-",
        "pdus+_",
        "whsec_",
        "sk_test_",
        "npm_",
    ];
    let mut lines = prefixes.map(|prefix| format!("using «{prefix}{body}» now")).to_vec();
    let armour = |edge: &str, kind: &str| format!("-----{edge} {kind}-----");
    for kind in ["PRIVATE KEY", "RSA PRIVATE KEY", "PGP PRIVATE KEY BLOCK"] {
        lines.push(format!("read «{}\n{body}\n{}» from disk", armour("BEGIN", kind), armour("END", kind)));
        lines.push(format!("cut short «{}\n{body}»", armour("BEGIN", kind)));
    }
    lines.push(format!("using «ghs_12_{0}.{body}.{body}». Then", "eyJh"));
    lines.push(format!("mail «SG.{body}.{body}» and page «u+{}» failed", &body[..18]));
    lines.push(format!("key «AKIA{}» denied", "A1B2".repeat(4)));
    lines.push(format!("jwt «eyJ{body}.eyJ{body}.{body}» expired"));
    lines.push(format!("POST https://hooks.slack.com/services/«T0/B0/{body}» failed"));
    assert_masks_as_marked(&lines);
}

#[test]
fn email_addresses_and_card_numbers_are_masked() {
    assert_masks_as_marked(&[
        "sent to «ana.b+tag@mail.example.co.uk».",
        "from <«ana@example.com»>, «bo@163.com»",
        "to «josé@example.com»",
        "GET /users?email=«ana%40example.com»&page=2",
        "card «4111111111111111» declined",
        "card «4111 1111 1111 1111» 123",
        r#"{"card_cvv":«123»,"cvc":"«1234»"}"#,
        "order 4000 «5555-5555-5555-4444»",
        "«3782 822463 10005», «378282246310005», «2223003122003222», «6011111111111117»",
    ]);
}

#[test]
fn ordinary_log_lines_are_left_alone() {
    assert_masks_as_marked(&[
        r#"10.0.3.7 - - [14/Mar/2026:14:02:10 +0000] "GET /v1/items?page=2 HTTP/1.1" 200 512"#,
        "dial tcp 10.0.3.7:5432: connect: connection refused",
        r#"{"url":"http://api:8080","image":"api@v2"}"#,
        "GET http://registry:4873/@scope/package failed",
        r#"password authentication failed for user "app""#,
        "Access denied for user 'app' (using password: YES)",
        "authorization: denied for this route",
        "failed to refresh token: context deadline exceeded",
        "cannot get token: 401 Unauthorized; token: ExpiredTokenException",
        "cannot mount secret: db-creds not found",
        "missing bearer authentication header",
        "secret db-creds not found",
        r#"MountVolume.SetUp failed for volume "certs" : secret "tls-cert" not found"#,
        "secretName: db-creds tokens=1200 bypass=on partition_key=7 pass=2",
        r#"{"token":null,"has_password":true,"secret":""}"#,
        "pod sk-learn-inference-server-7d9f8b6c5d-x2x9k restarted",
        "sentinel_investigations_started_total rose",
        "Started getty@tty1.service; served logo@2x.png; cloned git@github.com:acme/api.git",
        "at java.base@17.0.2/java.lang.Thread.run(Thread.java:833)",
    ]);
}

#[test]
fn sql_literals_are_masked_wherever_a_statement_is_quoted() {
    assert_masks_as_marked(&[
        "slow query: SELECT * FROM people WHERE name = '«Ana O''Neil»' AND age>=«42» LIMIT 10",
        "failed: insert into notes (a, b, c) values («7», '«call me»', «-1.5»); took 42 ms, which is > 10",
        "select id from t where code in («1», «2»,«3») and d between '«2026-01-01»' and '«2026-02-01»'",
        r#"{"sql":"UPDATE t SET city = \"«Oslo»\", n = «3» WHERE k LIKE '«a\'b%»'"}"#,
        r#"DELETE FROM t WHERE "t"."a" = "u"."a" AND b = "«word»" AND c = E'«x»'"#,
        "cut short: SELECT a FROM t WHERE b = '«never clos»",
        "SELECT pgp_sym_decrypt(a, '«key words»') FROM t",
        "SELECT a FROM t WHERE b = '«Dr. Who; really»' AND c = «5». It isn't slow, and it's at p95 > 1 s",
        "syntax error near WHERE ssn = '«123-45-6789»'",
        "DETAIL: Key (phone)=(«555 0100») already exists.",
        "Duplicate entry '«ana»' for key 'people.name'",
    ]);
    assert_masks_as_marked(&[
        "could not select a node from pool 'spot' with weight = 3",
        "v2 added SELECT a FROM t WHERE b = ? LIMIT ?, and no index serves t.b (18,420,316 rows)",
        "SELECT a FROM t WHERE b = $1 (pull request #7's), which takes 2.3 s (12 calls)",
    ]);
}

#[test]
fn a_secret_of_our_own_is_masked_with_no_name_beside_it() {
    ["correct-horse-battery", "short"].into_iter().for_each(sentinel_domain::redaction::conceal);
    assert_masks_as_marked(&["it said «correct-horse-battery», in short"]);
}

#[test]
fn sql_without_literals_is_left_alone() {
    assert_masks_as_marked(&[
        "SELECT id, password, token FROM accounts WHERE email = $1",
        "SELECT * FROM sessions WHERE (token = $1) AND secret=$2",
        "UPDATE accounts SET password = ?, api_key = %s, token = NULL WHERE reset_token = :token",
        r#"SELECT 1 FROM "sessions" WHERE "sessions"."token" = $1"#,
        "SELECT 1 FROM a JOIN b ON a.token = b.token",
    ]);
}

#[test]
fn versions_digests_and_ids_are_left_alone() {
    let digest = "0123456789abcdef".repeat(4);
    assert_masks_as_marked(&[
        "v2.14.0-rc.1+build.5 lodash@4.17.21 react@19.0.0-rc.next golang.org/x/net@v0.17.0/http2/server.go",
        &format!("registry.example.com:5000/team/api:1.4.2@sha256:{digest}"),
        &format!("docker-pullable://nginx:1.25@sha256:{digest}"),
        "request 41111111-1111-1111-8111-111111111111 ratio 0.4111111111111111",
    ]);
}

/// One number in ten passes a card's checksum, so each form is tried with every last digit.
#[test]
fn timestamps_and_rows_of_numbers_are_never_taken_for_cards() {
    let forms = ["2026031414021", "2026-03-14 2026-03-1", "20260314-14021", "177349693025", "200 512 3000 4500 1"];
    let forms = forms.into_iter().chain(["2026-03-14T14:02:10.25", "dd.trace_id=461168601842738790"]);
    let lines: Vec<_> = forms.flat_map(|form| (0..10).map(move |digit| format!("{form}{digit}"))).collect();
    assert_masks_as_marked(&lines);
}

#[test]
fn our_own_sentences_are_left_alone() {
    let refusals = [Refusal::AnotherApprover, Refusal::NoApproverCredential, Refusal::NeedsPerson];
    assert_masks_as_marked(&refusals.map(|refusal| refusal.to_string()));
    assert_masks_as_marked(&[
        "the token is bound to another user",
        "not authorized: the source refused our credentials",
        "kubectl --context prod -n shop rollout undo deployment/api --to-revision=41",
        "pass --token or --password-file",
    ]);
}

#[test]
fn our_own_ids_are_never_taken_for_cards() {
    let id = |start: &str| serde_json::from_value::<Digest>(format!("{start:0<64}").into()).unwrap().id("req");
    let ids = ["4111111111111111", "4111111111111111f", "4111111111111112", "c0ffee"].map(id);
    assert_eq!(ids, ["req-41111111111111110", "req-4111111111111111f", "req-4111111111111112", "req-c0ffee0000000000"]);
    assert_masks_as_marked(&ids);
    assert_masks_as_marked(&["req-«4111111111111111»"]);
}

#[test]
fn text_becomes_one_plain_line() {
    assert_eq!(Redacted::new(" a\r\nb\tc\u{202e}d\u{200f}e\0").as_str(), "a  b c d e");
    assert_eq!(Redacted::new(format!("{}late", " ".repeat(10_000))).as_str(), "late");
}

#[test]
fn terminal_colours_do_not_hide_a_credential() {
    assert_eq!(Redacted::new("\x1b[1;36mpassword\x1b[0m=hunter2 done").as_str(), "password=[redacted] done");
}

#[test]
fn deserializing_redacts() {
    assert_eq!(serde_json::from_str::<Redacted>(r#""token=abc""#).unwrap().as_str(), "token=[redacted]");
}

#[test]
fn long_text_is_cut_by_characters_and_never_inside_a_mask() {
    assert_eq!(Redacted::at_most(5, "ééééé").as_str(), "ééééé");
    assert_eq!(Redacted::at_most(5, "éééééé").as_str(), "éééé…");
    assert_eq!(Redacted::at_most(12, "token=abc and more").as_str(), "token=…");
    assert_eq!(Redacted::new("x".repeat(1_000_000)).as_str(), format!("{}…", "x".repeat(MAX_TEXT_CHARS - 1)));
}

#[test]
fn no_cut_shows_part_of_a_secret() {
    let url = "postgres://app:ZZZZZZZZ@db/app";
    for limit in 1..40 {
        assert!(!Redacted::at_most(limit, url).contains('Z'), "{limit}");
    }
    // Masking a long token brings the end of what was searched into view.
    for length in 5950..6010 {
        let text = Redacted::new(format!("token={} {url}", "a".repeat(length)));
        assert!(!text.contains('Z') && (text.ends_with("@db/app") || text.ends_with('…')), "{length}: {text}");
    }
}

/// Pieces of every rule, which random characters alone would never put together.
fn awkward_text() -> impl Strategy<Value = String> {
    let pieces = concat!(
        "password|token|secret|Authorization|Bearer |Basic |Cookie: |--|=|=|:|: |=>| | |\"|'|\\|\\\"|,|;|&|<|>|[|]|",
        "://|@|/|.|-|%40|a|ana|x9|example.com|sha256:|null|$1|…|[redacted]|[redac|é|\n|\u{a0}|\x1b[0m|\x1b|ghp_|eyJ|",
        "A1b2C3d4E5f6|4111|1111|4111111111111111|-----BEGIN PRIVATE KEY|-----|-----END PRIVATE KEY",
    );
    let piece = select(pieces.split('|').collect::<Vec<_>>());
    prop_oneof![
        10 => prop::collection::vec(piece.clone(), 0..30).prop_map(|pieces| pieces.concat()),
        1 => (prop::collection::vec(piece, 1..8), 1..900usize).prop_map(|(pieces, times)| pieces.concat().repeat(times)),
        1 => any::<String>(),
    ]
}

/// Words and numbers that no rule has a reason to touch.
fn plain_words() -> impl Strategy<Value = String> {
    "((cart|failed|in|42|3[.]5ms|café|/v1/items|id=7|日本) ){0,8}"
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn any_text_is_bounded_and_redacting_it_again_changes_nothing(
        text in awkward_text(),
        limit in prop_oneof![0..80usize, Just(MAX_TEXT_CHARS), Just(usize::MAX)],
    ) {
        let once = Redacted::at_most(limit, &text);
        prop_assert!(once.chars().count() <= limit.clamp(1, MAX_TEXT_CHARS));
        prop_assert!(!once.contains(char::is_control));
        prop_assert_eq!(&Redacted::at_most(limit, once.as_str()), &once);
        prop_assert_eq!(&Redacted::new(once.as_str()), &once);
    }

    #[test]
    fn a_named_credential_is_masked_whole_and_nothing_around_it_is(
        (before, after) in (plain_words(), plain_words()),
        form in select(&CREDENTIALS[..]),
        secret in passphrase(),
    ) {
        let line = |value: &str| format!("{before}{} {after}done", form.replace("VALUE", value));
        let (text, expected) = (line(&secret), line("[redacted]"));
        prop_assert_eq!(Redacted::new(&text).to_string(), expected.as_str());
        for exported in [export::masked, export::masked_code, export::masked_prose, export::without_secrets] {
            prop_assert_eq!(exported(&format!("a\r\n\t{text}\nb")), format!("a\n\t{expected}\nb"));
        }
    }

    #[test]
    fn no_limit_lets_part_of_a_credential_through(
        before in plain_words(),
        form in select(&CREDENTIALS[..]),
        secret in passphrase(),
        limit in 0..100usize,
    ) {
        let kept = Redacted::at_most(limit, before + &form.replace("VALUE", &secret));
        prop_assert!(!kept.contains('Z'), "{}", kept);
    }

    #[test]
    fn of_ten_numbers_that_differ_in_their_last_digit_one_is_a_card(
        start in "(4[0-9]|5[1-5])[0-9]{2}( [0-9]{4}){2} [0-9]{3}",
        gap in select(vec!["", " ", "-"]),
    ) {
        let numbers = (0..10).map(|digit| format!("{start}{digit}").replace(' ', gap));
        let changed = numbers.filter_map(|number| Some(Redacted::new(&number).to_string()).filter(|it| *it != number));
        prop_assert_eq!(Vec::from_iter(changed), ["[redacted]"]);
    }

    #[test]
    fn exporting_again_changes_nothing(text in awkward_text().prop_filter("short", |text| text.len() < 1000)) {
        let once = export::masked(&text);
        prop_assert!(!once.contains(|c: char| c.is_control() && c != '\n' && c != '\t'));
        prop_assert_eq!(export::masked(&once), once);
    }
}
