//! The examples that end each command's help.

use std::fmt::Write;

use clap::Command;

/// Each is what follows `sentinel`, and what it does. Its first word says whose help it is in.
#[rustfmt::skip]
const EXAMPLES: &[(&str, &str)] = &[
    ("demo", "A bad deploy, from the alert to the Post-Mortem"),
    ("demo innocent_deploy --yes", "Another scenario, with no question asked"),
    ("demo --serve", "Every scenario, in your browser"),
    ("investigate --namespace shop", "What is wrong there now"),
    ("investigate --service checkout --at 14:05", "What went wrong at that time"),
    ("investigate exports --html report.html", "A past incident, and a page to pass on"),
    ("capture --service checkout incident", "Save it in a new folder, for `sentinel investigate incident`"),
    ("init --namespace shop", "Write sentinel.toml for one namespace"),
    ("serve --config sentinel.toml", "On your own systems"),
    ("serve --scenario golden_path", "On a replay, with no credential"),
    ("doctor --config sentinel.toml --services", "Check each provider, and what it knows of each service"),
    ("doctor --url https://sentinel.example.com", "Check a deployed service"),
    ("health --url http://127.0.0.1:9000", "Exit 0 if it answers, and 1 if not"),
    ("trigger --incident Q2X7EXAMPLE", "Investigate an Incident that PagerDuty has"),
    ("list --status waiting_for_approval", "Those that need a person"),
    ("status ID --json", "With every piece of Evidence"),
    ("approve ID --wait", "See the rollback, confirm it and follow it"),
    ("approve ID --request REQUEST_ID", "Approve exactly that request, from a script"),
    ("reject ID", "See the rollback, and confirm that it is not to run"),
    ("renew ID", "The workload and who is on call are read again"),
    ("ask ID what was ruled out", "The answer cites its Evidence"),
    ("post-mortem ID", "The draft, as Markdown"),
    ("post-mortem ID --accept ITEM --owner payments", "Give an action item an owner"),
    ("report --since 30d", "The last thirty days"),
    ("triage --repo shop/web --issue 12 --recommend-only", "See what it would do to an issue"),
    ("triage --repo shop/web --report bug.txt", "Turn a report into issues"),
    ("mcp --url https://sentinel.example.com", "The command to give your agent"),
    ("mode", "The modes that are in force"),
    ("mode live --service checkout", "Let it ask for rollbacks of one service"),
    ("token create --name on-call --approver PABC123", "A token that approves as that PagerDuty user"),
    ("token revoke --name on-call", "It stops working at once"),
    ("migrate", "On the store that DATABASE_URL names"),
    ("tools --json", "With each tool's schemas"),
    ("eval --traces traces", "The built-in scenarios, and the trace of each run"),
    ("eval my-scenarios", "A folder of your own"),
    ("completions bash", "For ~/.local/share/bash-completion/completions/sentinel"),
    ("completions zsh", "For a file named _sentinel in a folder of $fpath"),
    ("completions fish", "For ~/.config/fish/completions/sentinel.fish"),
];

pub fn add_to(program: Command) -> Command {
    program.mut_subcommands(|command| {
        let own = || EXAMPLES.iter().filter(|(line, _)| line.split(' ').next() == Some(command.get_name()));
        let width = own().map(|(line, _)| line.len()).max().unwrap_or_default();
        let heading = command.get_styles().get_header();
        let mut help = command.get_after_help().map(|note| format!("{note}\n\n")).unwrap_or_default();
        let _ = write!(help, "{heading}Examples:{heading:#}");
        for (line, does) in own() {
            let _ = write!(help, "\n  sentinel {line:width$}  # {does}");
        }
        command.after_help(help)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cli::grammar;

    #[test]
    fn every_command_has_an_example_and_every_example_is_accepted() {
        for command in grammar().get_subcommands() {
            let help = command.get_after_help().unwrap().to_string();
            assert!(help.contains(&format!("\n  sentinel {}", command.get_name())), "{help}");
        }
        for (line, _) in EXAMPLES {
            grammar().try_get_matches_from(format!("sentinel {line}").split(' ')).unwrap();
        }
    }
}
