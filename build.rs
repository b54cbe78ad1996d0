//! Keeps the compiled-in scenarios current, and has the linker put the code of an idle node in one place.

use std::{
    env,
    error::Error,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

/// Prefixes of symbols, written by `link/record.py`, in groups that a blank line parts and that are laid out in turn.
/// One that no longer matches leaves its functions where they were.
const HOT_FUNCTIONS: &str = "link/hot-functions.txt";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=scenarios");
    println!("cargo::rerun-if-changed={HOT_FUNCTIONS}");
    if env::var("PROFILE")? == "release" && env::var("CARGO_CFG_TARGET_OS")? == "linux" {
        gather_hot_functions()?;
    }
    Ok(())
}

/// Linux maps the neighbours of each page that is used, so scattered functions make much of the binary resident.
fn gather_hot_functions() -> Result<(), Box<dyn Error>> {
    let folder = PathBuf::from(env::var("OUT_DIR")?);
    let patterns: String = fs::read_to_string(HOT_FUNCTIONS)?
        .lines()
        .map(|line| match line.trim() {
            "" => ") *(\n".to_owned(),
            prefix => format!(".text.{prefix}* .text.unlikely.{prefix}*\n"),
        })
        .collect();
    let script = folder.join("hot.ld");
    fs::write(&script, format!("SECTIONS {{ .text.hot : {{ *(\n{patterns}) }} }} INSERT BEFORE .text;\n"))?;

    let argument = format!("-T{}", script.display());
    if links_with(&argument, &folder)? {
        println!("cargo::rustc-link-arg-bins={argument}");
    } else {
        println!("cargo::warning=this linker cannot order functions, so an idle node will have more memory resident");
    }
    Ok(())
}

/// LLD and GNU ld take such a script. Others, such as gold and mold, would fail the build.
fn links_with(argument: &str, folder: &Path) -> Result<bool, Box<dyn Error>> {
    fs::write(folder.join("probe.rs"), "fn main() {}")?;
    let mut rustc = Command::new(env::var("RUSTC")?);
    rustc.arg(folder.join("probe.rs")).arg("--out-dir").arg(folder);
    rustc.args(["--target", &env::var("TARGET")?, &format!("-Clink-arg={argument}")]);
    rustc.args(env::var("CARGO_ENCODED_RUSTFLAGS")?.split_terminator('\x1f'));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    Ok(rustc.output()?.status.success())
}
