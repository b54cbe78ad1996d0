//! Any message gives valid blocks, and its text stays text. The stand-in refuses blocks that break a limit.

use sentinel_domain::{
    Redacted,
    message::{Line, Message, Offer, Section},
};
use sentinel_stand_ins::slack as stand_in;
use serde_json::Value;

use super::{Rig, card, offering, refusal, reply, request, titled};

const CUT_NOTE: &str = "Cut to fit Slack";

async fn rendered(message: &Message) -> stand_in::Message {
    let rig = Rig::new();
    rig.post(message).await.unwrap();
    assert_eq!(rig.calls("chat.postMessage"), 1);
    let sent = rig.vendor.messages().remove(0);
    for text in [sent.words(), sent.text.clone()] {
        let is_entity = |rest: &str| ["amp;", "lt;", "gt;"].iter().any(|name| rest.starts_with(name));
        assert!(text.split('&').skip(1).all(is_entity), "an entity is split");
    }
    sent
}

fn assert_decidable_and_silent(sent: &stand_in::Message) {
    assert_eq!(sent.buttons(), ["Approve", "Reject"]);
    assert!(!format!("{}{}", sent.text, Value::from(sent.blocks.clone())).contains('<'));
}

fn linked(text: &str, link: &str) -> Line {
    Line { text: text.into(), link: Some(link.into()) }
}

#[tokio::test]
async fn a_request_reads_as_a_headline_sections_mentions_and_buttons() {
    let evidence =
        [linked("p95 rose", "https://example.com/g?a=1&b=2"), Redacted::new("orders.user_id is scanned").into()];
    let sections = vec![titled("Diagnosis", ["An index is missing."]), Section::titled("Evidence", evidence)];
    let sent = rendered(&Message { mentions: vec!["U0ALICE".into(), "U0BOB".into()], ..request(sections) }).await;
    let expected = "Approve a rollback?\n\
        *Diagnosis*\nAn index is missing.\n\
        *Evidence*\n• p95 rose  <https://example.com/g?a=1&amp;b=2|view>\n• orders.user_id is scanned\n\
        <@U0ALICE> <@U0BOB>";
    assert_eq!((sent.words().as_str(), sent.text.as_str()), (expected, "Approve a rollback? <@U0ALICE> <@U0BOB>"));
    let kinds: Vec<_> = sent.blocks.iter().map(|block| block["type"].as_str().unwrap()).collect();
    assert_eq!(kinds, ["header", "section", "section", "section", "actions"]);
    assert!(sent.blocks[1..4].iter().all(|block| block["text"]["verbatim"] == true));
    let buttons = &sent.blocks[4]["elements"];
    assert!(buttons[0]["confirm"]["text"]["text"] == "Roll back?" && buttons[1]["confirm"].is_null());
}

#[tokio::test]
async fn a_reply_or_a_long_headline_is_bold_and_whole() {
    assert_eq!(rendered(&reply("m1", "r1", "Detail")).await.words(), "*Detail*");
    let long = "word ".repeat(40) + "end";
    assert_eq!(rendered(&card("m1", &long)).await.words(), format!("*{long}*"));
}

#[tokio::test]
async fn a_diagnosis_of_9000_characters_in_one_text_keeps_its_buttons_and_mentions_nobody() {
    let start = "log: <!channel> ";
    let diagnosis = format!("{start}{}🔥{}", "x".repeat(2999 - start.len()), " y".repeat(3000));
    assert_eq!(diagnosis.chars().count(), 9000);
    let mut message = request(vec![titled("Diagnosis", [&diagnosis])]);
    message.headline = diagnosis.as_str().into();
    message.buttons = offering(Offer::Decision { question: diagnosis.as_str().into() });
    let sent = rendered(&message).await;
    assert_decidable_and_silent(&sent);
    assert!(sent.words().contains("*Diagnosis*\nlog: &lt;!channel&gt; xxx"));
}

#[tokio::test]
async fn a_diagnosis_of_9000_characters_over_several_lines_arrives_whole() {
    // The four-byte character takes each place around the 3,000 mark in turn, however that is counted.
    for before in 1478..1502 {
        let second = format!("{}🔥{}", "b".repeat(before), "b".repeat(1502 - before));
        let lines = [
            "a".repeat(1500),
            second,
            "<!channel> ".repeat(20) + "c",
            "d".repeat(1926),
            "e".repeat(1925),
            "f".repeat(1925),
        ];
        assert_eq!(lines.concat().chars().count(), 9000);
        let sent = rendered(&request(vec![titled("Diagnosis", &lines)])).await;
        assert_decidable_and_silent(&sent);
        let words = sent.words().replace("&lt;", "<").replace("&gt;", ">");
        assert!(lines.iter().all(|line| words.contains(line)) && !words.contains(CUT_NOTE));
    }
}

#[tokio::test]
async fn text_that_grows_on_escaping_is_cut_between_entities_and_characters() {
    for (unit, lead) in ["&", "<", "🔥", "&🔥>"].into_iter().flat_map(|unit| (0..5).map(move |lead| (unit, lead))) {
        let text = "x".repeat(lead) + &unit.repeat(2000);
        let mut message = request(vec![titled(&text, [&text, &text])]);
        message.headline = text.as_str().into();
        message.buttons = offering(Offer::Decision { question: text.as_str().into() });
        let sent = rendered(&message).await;
        assert_decidable_and_silent(&sent);
        assert!(sent.words().contains(CUT_NOTE));
    }
    // It would fit a header until it is escaped.
    assert_eq!(rendered(&card("m1", &"&".repeat(100))).await.words(), format!("*{}*", "&amp;".repeat(100)));
}

#[tokio::test]
async fn a_long_list_is_cut_with_a_count_and_leaves_room_for_what_follows() {
    let evidence = (0..500).map(|n| linked(&format!("Finding {n} {}", "z".repeat(80)), "https://example.com/f"));
    let sent = rendered(&request(vec![Section::titled("Evidence", evidence), titled("Risk", ["Low."])])).await;
    let (words, shown) = (sent.words(), sent.words().matches("• Finding").count());
    assert!(shown > 50 && words.contains(&format!("… and {} more", 500 - shown)), "{words}");
    assert!(words.contains("*Risk*\nLow.") && words.contains(CUT_NOTE));
    assert_eq!(sent.buttons(), ["Approve", "Reject"]);
}

#[tokio::test]
async fn any_number_and_size_of_sections_is_valid() {
    let link = format!("https://example.com/{}", "p/".repeat(700));
    for (sections, lines, length) in [(1, 3000, 1), (3, 9, 1501), (25, 2, 400), (26, 1, 1), (200, 3, 2000), (7, 40, 37)]
    {
        let text = "&w ".repeat(length).chars().take(length).collect::<String>();
        let lines = (0..lines).map(|n| if n % 3 == 1 { linked(&text, &link) } else { Redacted::new(&text).into() });
        let mut message = request(vec![Section::titled(&text, lines); sections]);
        message.headline = text.as_str().into();
        message.mentions = (0..400).map(|n| format!("U{n:010}").into()).collect();
        let sent = rendered(&message).await;
        assert!(sent.buttons().len() == 2 && sent.words().contains(CUT_NOTE), "{sections} sections");
    }
}

#[tokio::test]
async fn empty_text_gives_no_empty_block() {
    let mut message = request(vec![titled("", [""]), Section::plain([Redacted::default()])]);
    (message.headline, message.buttons) = ("".into(), offering(Offer::Decision { question: "".into() }));
    let sent = rendered(&message).await;
    assert_eq!((sent.words().as_str(), sent.blocks.len()), ("SENTINEL", 2));
}

#[tokio::test]
async fn a_message_that_slack_finds_too_long_is_sent_again_shorter() {
    let rig = Rig::new();
    (rig.vendor.server).intercept(|request, usual| {
        if request.body.len() > 6000 { refusal("msg_blocks_too_long") } else { usual(request) }
    });
    rig.post(&request(vec![titled("Evidence", vec!["e".repeat(900); 10])])).await.unwrap();
    let [sent] = &rig.vendor.messages()[..] else { panic!("expected one message") };
    assert!(sent.buttons().len() == 2 && sent.words().contains(CUT_NOTE));
}

#[tokio::test]
async fn text_mentions_nobody_and_makes_no_link_or_markup() {
    let text = "> <!here> <@U0BOB> <#C1> @here (@channel) <https://example.com|ok> *b* _i_ ~s~ `c` :fire: example.org";
    let mut message = request(vec![Section::plain([Redacted::new(text)]), titled(text, [text])]);
    (message.headline, message.mentions) = (text.into(), vec!["!channel".into(), "U1> <!here".into(), "here".into()]);
    let sent = rendered(&message).await;
    assert_decidable_and_silent(&sent);
    let markup: Vec<_> = sent.blocks[1..3].iter().map(|block| block["text"]["text"].as_str().unwrap()).collect();
    for text in markup.into_iter().chain([sent.text.as_str()]) {
        let live = ["@here", "@channel", "*b*", "_i_", "~s~", "`", ":fire:", "\n&gt;"];
        assert!(live.iter().all(|it| !text.contains(it)) && !text.starts_with("&gt;"), "{text}");
    }
    assert!(!sent.text.contains("://") && !sent.text.contains("example.org"));
    assert!(!sent.words().contains("@here") && sent.blocks[0]["text"]["emoji"] == false);
}

#[tokio::test]
async fn names_sql_and_times_can_be_copied_as_they_are() {
    let line = "SELECT * FROM order_items WHERE user_id = ? took ~2 s at 14:02:10 in app@sha256:ab";
    assert_eq!(rendered(&request(vec![titled("SQL", [line])])).await.words().lines().last(), Some(line));
}

#[tokio::test]
async fn only_a_whole_http_url_is_a_link_and_it_cannot_end_itself() {
    let long = format!("https://example.com/{}", "a/".repeat(1500));
    let dead = ["javascript:alert(1)", "mailto:x", "!channel", "https://example.com/?token=abc123XYZ", &long];
    assert_decidable_and_silent(&rendered(&request(vec![Section::plain(dead.map(|url| linked("x", url)))])).await);
    let sent =
        rendered(&request(vec![Section::plain([linked("x", "HTTP://example.com/a|b> <!here>?c|d>#e|>")])])).await;
    assert_eq!(
        sent.words().lines().last(),
        Some("x  <http://example.com/a%7Cb%3E%20%3C!here%3E?c%7Cd%3E#e%7C%3E|view>")
    );
}
