//! The lab at a terminal. `lab/run` starts it.

use std::{env, fmt::Write, fs, io, path::Path, process::ExitCode};

use sentinel_lab::{Fault, HEALTHY_HISTORY, Lab};

fn main() -> io::Result<ExitCode> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let (binary, fault, is_attended) = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [binary, ref rest @ ..] => match rest {
            [] | ["bad-deploy"] => (binary, Fault::BadDeploy, true),
            ["--yes"] | ["bad-deploy", "--yes"] => (binary, Fault::BadDeploy, false),
            ["locked-table"] => (binary, Fault::LockedTable, true),
            ["locked-table", "--yes"] => (binary, Fault::LockedTable, false),
            _ => return Ok(usage()),
        },
        [] => return Ok(usage()),
    };

    println!(
        "Opening the shop, and letting it run for {} s, so that it has a healthy past.",
        HEALTHY_HISTORY.as_secs()
    );
    let lab = Lab::start(Path::new(binary));
    introduce(&lab, binary)?;
    println!(
        "{}",
        match fault {
            Fault::BadDeploy => "Deploying a release of orders that looks orders up by a column with no index.",
            Fault::LockedTable => "Deploying a harmless release of orders. Then another client locks its table.",
        }
    );
    lab.cause(fault);
    println!("Waiting for Alertmanager, which starts a Watch.");
    lab.watch();
    println!("PagerDuty raises an Incident on the same service, which promotes the Watch.\n");
    let status = lab.page();

    let id = status["id"].as_str().unwrap_or_default();
    lab.sentinel.command().args(["status", id]).status()?;
    if status["status"] == "waiting_for_approval" {
        lab.sentinel.command().args(["approve", id, "--wait"]).args((!is_attended).then_some("--yes")).status()?;
    }
    if is_attended {
        println!("\nThe lab is still running. Press Enter to stop it.");
        io::stdin().read_line(&mut String::new())?;
    }
    Ok(ExitCode::SUCCESS)
}

fn usage() -> ExitCode {
    eprintln!("usage: lab/run [bad-deploy|locked-table] [--yes]");
    ExitCode::from(2)
}

fn introduce(lab: &Lab, binary: &str) -> io::Result<()> {
    let (file, mut script) = (lab.sentinel.folder().join("env"), format!("alias sentinel='{binary}'\n"));
    for (name, value) in &lab.sentinel.environment {
        let _ = writeln!(script, "export {name}='{value}'");
    }
    fs::write(&file, script)?;
    println!("\n  Prometheus  {}\n  Jaeger      {}", lab.prometheus.url, lab.jaeger.url);
    println!("  SENTINEL    {}, and in another terminal: . {}\n", lab.sentinel.url, file.display());
    Ok(())
}
