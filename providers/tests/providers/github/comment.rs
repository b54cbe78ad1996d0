//! Comments on pull requests.

use sentinel_domain::FailureKind::*;
use sentinel_providers::source::RepositorySource;

use super::*;

#[tokio::test]
async fn a_comment_whose_reply_was_lost_is_not_posted_again() {
    let rig = Rig::new();
    let github = rig.github();
    rig.stand_in.cut_pages_at(1);
    assert_eq!(github.comment(&web(), 2, &note("other", &["One"])).await.unwrap().as_str(), "acme/web#2");
    rig.stand_in.server.intercept(|request, usual| {
        let response = usual(request);
        if request.method == "POST" { refusal(502, "Bad Gateway") } else { response }
    });
    fails(github.comment(&web(), 2, &note("ours", &["Two"])).await, Retryable, "502");
    github.comment(&web(), 2, &note("ours", &["Two"])).await.unwrap();
    let comments = rig.stand_in.comments();
    assert!(comments.len() == 2 && comments[1].place == "acme/web#2" && comments[1].body.contains("\nTwo\n"));
}

#[tokio::test]
async fn nothing_is_posted_unless_the_repository_is_known_to_be_private() {
    let rig = Rig::new();
    for private in [json!(false), Value::Null] {
        rig.reply([(
            "/pulls/2",
            ok(json!({"number": 2, "base": {"repo": {"full_name": "acme/web", "private": private}}})),
        )]);
        fails(rig.github().comment(&web(), 2, &note("m", &["Text"])).await, Permanent, "anyone could read");
    }
    fails(rig.github().comment(&web(), 99, &note("m", &["Text"])).await, Permanent, "404");
    assert_eq!(rig.asked("/comments"), 0);
}

#[tokio::test]
async fn the_text_stays_in_its_block_and_mentions_nobody() {
    let rig = Rig::new();
    let lines = ["```", "@acme/all <img src=x> #1", "a\n```\n# b", "/deploy"];
    rig.github().comment(&web(), 2, &note("--> @x", &lines)).await.unwrap();
    let body = rig.stand_in.comments().remove(0).body;
    let (marker, block) = body.split_once('\n').unwrap();
    assert!(
        marker
            .strip_prefix("<!-- sentinel:")
            .unwrap()
            .strip_suffix(" -->")
            .unwrap()
            .chars()
            .all(|c| c.is_ascii_hexdigit())
    );
    assert_eq!(block, "```text\n\u{2060}```\n@\u{2060}acme/all <img src=x> #1\na ``` # b\n\u{2060}/deploy\n```");

    let long = "🔥 word ".repeat(40);
    rig.github().comment(&web(), 2, &note("long", &[long.as_str(); 400])).await.unwrap();
    assert!(rig.stand_in.comments()[1].body.ends_with("\n…\n```"));
}
