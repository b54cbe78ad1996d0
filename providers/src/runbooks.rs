//! Markdown runbooks, cut into passages at their headings.

use std::collections::BTreeMap;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use sentinel_domain::{Name, ServiceName, observation::Passage};

use crate::source::Provider;

/// They are read once, at the start.
#[derive(Debug, Default)]
pub struct Runbooks(BTreeMap<ServiceName, Vec<Passage>>);

impl Runbooks {
    pub fn add(&mut self, service: &ServiceName, file: &Name, markdown: &str) {
        let passage =
            |line, heading: &str| Passage { file: file.clone(), line, heading: heading.into(), text: String::new() };
        let (mut passages, mut open) = (Vec::new(), passage(1, file));
        let (mut is_heading, mut is_metadata, mut counted) = (false, false, 0);
        let options = Options::ENABLE_TABLES | Options::ENABLE_YAML_STYLE_METADATA_BLOCKS;
        for (event, range) in Parser::new_ext(markdown, options).into_offset_iter() {
            let into = if is_heading { &mut open.heading } else { &mut open.text };
            match event {
                Event::Start(Tag::Heading { .. }) => {
                    let line = open.line + markdown[counted..range.start].matches('\n').count() as u32;
                    passages.push(std::mem::replace(&mut open, passage(line, "")));
                    (is_heading, counted) = (true, range.start);
                }
                Event::End(TagEnd::Heading(_)) => is_heading = false,
                Event::Start(Tag::MetadataBlock(_)) => is_metadata = true,
                Event::End(TagEnd::MetadataBlock(_)) => is_metadata = false,
                Event::Text(text) | Event::Code(text) if !is_metadata => into.push_str(&text),
                Event::SoftBreak
                | Event::HardBreak
                | Event::Start(Tag::Paragraph | Tag::Item | Tag::TableCell | Tag::CodeBlock(_)) => into.push(' '),
                _ => {}
            }
        }
        passages.push(open);
        passages.iter_mut().for_each(|it| it.text = it.text.split_whitespace().collect::<Vec<_>>().join(" "));
        self.0.entry(service.clone()).or_default().extend(passages);
    }

    pub fn of(&self, service: &ServiceName) -> &[Passage] {
        self.0.get(service).map_or(&[], Vec::as_slice)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Provider for Runbooks {
    fn name(&self) -> &'static str {
        "runbooks"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_real_headings_begin_a_passage() {
        let markdown =
            "---\nowner: x\n---\nIntro\n\n## Slow `SQL`\n```sh\n# a comment\n```\n- one\n- *two*\n\nLocks\n---\nWait.";
        let (mut runbooks, service) = (Runbooks::default(), "api".into());
        runbooks.add(&service, &"api.md".into(), markdown);
        let passages: Vec<_> = runbooks.of(&service).iter().map(|it| (it.line, &*it.heading, &*it.text)).collect();
        assert_eq!(passages, [(1, "api.md", "Intro"), (6, "Slow SQL", "# a comment one two"), (13, "Locks", "Wait.")]);
    }
}
