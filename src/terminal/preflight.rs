//! What `sentinel doctor` prints: a row for each thing that was checked, and under a failure its fix.

use console::Style;
use sentinel_domain::Redacted;

use super::Page;
use crate::preflight::{
    Check, Connectivity, Outcome, Verdict,
    services::{Aspect, Survey},
};

/// That of the longest word for a state.
const STATE_WIDTH: usize = "not checked".len();

struct Table<'a> {
    page: &'a Page,
    name_width: usize,
}

impl Table<'_> {
    fn row(&self, name: &str, (state, style): (&str, Style), detail: &str, fix: Option<&Redacted>) -> String {
        let width = self.name_width;
        // Colour is added after wrapping, which would count its escapes as text.
        let lead = format!("{name:<width$}  {state:<STATE_WIDTH$}  ");
        let painted = format!("{name:<width$}  {}  ", self.page.paint(style, format!("{state:<STATE_WIDTH$}")));
        let mut row = self.page.paragraph(&lead, detail).replacen(&lead, &painted, 1).trim_end().to_owned();
        if let Some(fix) = fix {
            row += "\n";
            row += &self.page.paragraph(&format!("{:width$}  {:STATE_WIDTH$}  fix: ", "", ""), fix);
        }
        row
    }
}

pub fn connectivity(report: &Connectivity, page: &Page) -> String {
    let name_width = report.providers.iter().map(|check| check.name.chars().count()).max().unwrap_or_default();
    let (table, plain) = (Table { page, name_width }, Style::new);
    let row = |Check { name, outcome }: &Check| match outcome {
        Outcome::Ready { detail } => table.row(name, ("ready", plain().green()), detail, None),
        Outcome::Failed { kind, detail, fix } => {
            table.row(name, ("failed", plain().red().bold()), &format!("{kind}: {detail}"), Some(fix))
        }
        Outcome::NotUsed { fix } => table.row(name, ("not used", plain().dim()), &format!("to use it, {fix}"), None),
        Outcome::Replayed => table.row(name, ("replayed", plain().cyan()), "a scenario stands in for it", None),
    };
    let list = |title: &str, items: &[Redacted]| {
        let heading = (!items.is_empty()).then(|| page.paint(plain().bold(), title));
        heading.into_iter().chain(items.iter().map(|item| page.paragraph("  - ", item))).collect::<Vec<_>>()
    };
    let parts = [
        report.providers.iter().map(row).collect(),
        list("Problems", &report.problems),
        list("Before production", &report.warnings),
        Vec::from_iter((report.status == Verdict::Ready).then(|| page.paint(plain().green().bold(), "Ready."))),
    ];
    parts.iter().filter(|lines| !lines.is_empty()).map(|lines| lines.join("\n")).collect::<Vec<_>>().join("\n\n")
}

pub fn survey(survey: &Survey, page: &Page) -> String {
    let (table, plain) = (Table { page, name_width: "  repository".len() }, Style::new);
    let row = |(name, aspect): (&str, &Aspect)| {
        let name = &format!("  {name}");
        match aspect {
            Aspect::Found { detail } => table.row(name, ("found", plain().green()), detail, None),
            Aspect::Missing { detail, fix } => table.row(name, ("missing", plain().yellow()), detail, fix.as_ref()),
            Aspect::NotChecked { detail } => table.row(name, ("not checked", plain().dim()), detail, None),
        }
    };
    let services = survey.services.iter().map(|service| {
        let left_out =
            service.left_out.iter().map(|why| table.row("  pages", ("left out", plain().yellow()), why, None));
        let rows: Vec<_> = left_out.chain(service.aspects().map(row)).collect();
        format!("{}\n{}", page.paint(plain().bold(), &service.name), rows.join("\n"))
    });
    let none = survey.services.is_empty().then(|| "No service was found.".to_owned());
    let gaps = survey.service_gaps.iter().map(|gap| page.paragraph("Note: ", gap));
    services.chain(none).chain(gaps).collect::<Vec<_>>().join("\n\n")
}
