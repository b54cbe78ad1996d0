//! `sentinel completions`

use clap_complete::Shell;

use crate::{cli, fault::Fault, terminal};

#[derive(clap::Args)]
pub struct Arguments {
    /// The shell that will read it
    shell: Shell,
}

pub fn run(arguments: &Arguments) -> Result<(), Fault> {
    // The generator panics on a closed pipe, so it is not given standard output.
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut cli::grammar(), "sentinel", &mut script);
    terminal::print(String::from_utf8_lossy(&script).trim_end())
}
