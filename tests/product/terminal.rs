//! What a shell and a container ask of the binary.

use sentinel_stand_ins::{Response, StandIn};
use serde_json::json;

use crate::support::*;

#[test]
fn the_version_is_the_packages() {
    assert_eq!(run(&["--version"]).stdout, format!("sentinel {}\n", env!("CARGO_PKG_VERSION")));
}

#[test]
fn each_shell_gets_completions_that_know_the_commands_and_their_flags() {
    for shell in ["bash", "zsh", "fish", "elvish", "powershell"] {
        let ran = run(&["completions", shell]);
        assert!(ran.code == 0 && ["post-mortem", "recommend-only"].iter().all(|it| ran.stdout.contains(it)), "{shell}");
    }
    let ran = run(&["completions", "csh"]);
    assert!(ran.code == 2 && ran.stderr.contains("zsh"), "{}", ran.stderr);
}

#[test]
fn colour_that_was_forced_on_is_dropped_under_no_color() {
    for arguments in [&["tools"][..], &["demo", "--help"], &["demo", "watch"]] {
        let is_coloured = |no_color: &str| {
            let mut command = sentinel();
            command.args(arguments).env("CLICOLOR_FORCE", "1").env("NO_COLOR", no_color);
            let ran = finish(&mut command);
            (ran.stdout + &ran.stderr).contains('\u{1b}')
        };
        assert_eq!(["", "1"].map(is_coloured), [true, false], "{arguments:?}");
    }
}

#[test]
fn health_passes_only_while_sentinel_answers() {
    let mut server = Server::start(&[], &[]);
    let health = |url: &str| run(&["health", "--url", url]).code;
    assert_eq!(health(server.url()), 0);
    server.kill();
    assert_eq!(health(server.url()), 1);
    let other = StandIn::start(|_| Response::json(200, &json!({"status": "green"})));
    assert_eq!(health(&other.url()), 1);
}
