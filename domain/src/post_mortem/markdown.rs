//! The Post-Mortem as Markdown.

use super::PostMortem;
use crate::{conclusion::Cited, markdown::plain, time::date_and_clock};

impl PostMortem {
    pub fn to_markdown(&self) -> String {
        let timeline =
            self.timeline.iter().map(|moment| format!("{}: {}", date_and_clock(moment.at), plain(&moment.what)));
        let facts =
            self.facts.iter().map(|fact| format!("{} ({}, `{}`)", plain(&fact.claim), fact.source, fact.evidence));
        let proposed = self.proposed_action_items.iter().map(|item| format!("{} (`{}`)", plain(&item.text), item.id));
        let accepted = self.accepted_action_items.iter().map(|item| {
            let done = item.completed_by.as_ref().map(|by| format!(" Done, says {}.", plain(by))).unwrap_or_default();
            let [text, owner, by] = [plain(&item.text), plain(&item.owner), plain(&item.accepted_by)];
            let issue = item.issue.as_ref().map(|link| format!(" Tracked in {}.", plain(link))).unwrap_or_default();
            format!("{text} Owner: {owner}. Accepted by {by}.{issue}{done} (`{}`)", item.id)
        });
        let correction = self.long_term_correction.as_ref().map_or("Not known until the cause is.".to_owned(), plain);
        let standing = self.review.as_ref().map_or_else(|| format!("Confidence: {}.", self.confidence), plain);

        let sections = [
            ("Summary", format!("{}\n\n{standing}", plain(&self.summary))),
            ("Timeline", format!("{}\n\n{}", bullets(timeline, "Nothing was recorded."), self.times.describe())),
            ("Blast radius", cited(&self.blast_radius)),
            ("Facts", format!("What the sources showed.\n\n{}", bullets(facts, "Nothing was observed."))),
            (
                "Inferences",
                format!(
                    "What SENTINEL concluded from those facts. Review these.\n\n{}",
                    bullets(self.inferences.iter().map(cited), "The facts support no conclusion.")
                ),
            ),
            ("Ruled out", bullets(self.ruled_out.iter().map(cited), "Nothing.")),
            ("Contributing factors", bullets(self.contributing_factors.iter().map(cited), "None were identified.")),
            ("Earlier incidents and runbooks", bullets(self.already_known.iter().map(cited), "")),
            ("What could not be seen", bullets(self.unknowns.iter().map(plain), "Every source answered in full.")),
            ("Mitigation", cited(&self.mitigation)),
            ("Long-Term Correction", correction),
            ("Proposed action items", bullets(proposed, "None.")),
            ("Accepted action items", bullets(accepted, "None yet. An item is accepted once it has an owner.")),
        ];
        let mut page = format!(
            "# Post-Mortem: {}\n\nA draft for incident {}, from Investigation {}.\n",
            plain(&self.title),
            plain(&self.external_id),
            plain(&self.investigation_id)
        );
        for (heading, body) in sections.into_iter().filter(|(_, body)| !body.is_empty()) {
            page += &format!("\n## {heading}\n\n{body}\n");
        }
        page
    }
}

fn bullets(items: impl Iterator<Item = String>, otherwise: &str) -> String {
    let lines: Vec<String> = items.map(|item| format!("- {item}")).collect();
    if lines.is_empty() { otherwise.to_owned() } else { lines.join("\n") }
}

fn cited(cited: &Cited) -> String {
    let ids: Vec<String> = cited.citations.iter().map(|id| format!("`{id}`")).collect();
    if ids.is_empty() { plain(&cited.summary) } else { format!("{} ({})", plain(&cited.summary), ids.join(", ")) }
}
