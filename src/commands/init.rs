//! `sentinel init`

use std::{
    fs::OpenOptions,
    io::Write,
    path::{Path, PathBuf},
};

use console::Style;
use sentinel_domain::{Name, figure::count, shell::quoted};

use crate::{
    config::{self, Config, Environment, USUAL_FILE},
    fault::Fault,
    init::{Findings, Reach, System},
    live,
    preflight::Verdict,
    terminal::{self, Page},
    wiring::{Installation, Scope},
};

#[derive(clap::Args)]
pub struct Arguments {
    /// The file to write
    #[arg(default_value = USUAL_FILE)]
    file: PathBuf,
    /// Replace the file if it is there
    #[arg(long)]
    force: bool,
    /// The kubeconfig's context [default: the current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// The only Kubernetes namespace to look at, now and later
    #[arg(long, short, value_name = "NAME", value_parser = live::namespace)]
    namespace: Option<Name>,
}

pub async fn run(Arguments { file, force, context, namespace }: Arguments) -> Result<(), Fault> {
    if file.is_dir() {
        return Err(Fault::unusable(format!("{} is a folder; name a file, such as {USUAL_FILE}", file.display())));
    }
    if !force && file.symlink_metadata().is_ok() {
        return Err(Fault::unusable(format!("{} is already there; add --force to replace it", file.display())));
    }
    // It holds only what the environment names, so the preflight reaches no address that was merely found.
    let scope = Scope { ambient: config::personal_credentials()?, context, namespace };
    let installation = Installation::within(&scope, &Config::default(), &Environment::read()?).await?;
    let kubernetes = installation.kubernetes.as_deref();
    if let Some((kubernetes, namespace)) = kubernetes.zip(scope.namespace.as_ref()) {
        live::check_namespace(kubernetes, namespace).await?;
    }
    let findings = Findings::gather(&scope, kubernetes).await?;
    write(&file, force, &findings.draft())?;
    Config::load(Some(&file))?;

    let page = Page::stdout();
    terminal::print(format_args!("Wrote {}.{}\n", file.display(), summary(&findings)))?;
    let mut connectivity = installation.preflights.connectivity().await;
    connectivity.warnings.clear();
    terminal::print(terminal::connectivity(&connectivity, &page))?;
    if installation.preflights.in_use().is_empty() {
        return Err(Fault::failed(format!("nothing was found to read; {}, then add --force", live::WHAT_TO_SET)));
    }
    terminal::print(next_steps(&findings, &file, &page))?;
    match connectivity.status {
        Verdict::Ready => Ok(()),
        Verdict::NotReady => Err(Fault::failed("the file is written, but not everything can be read yet")),
    }
}

fn write(file: &Path, force: bool, text: &str) -> Result<(), Fault> {
    let opened = OpenOptions::new().write(true).create(true).truncate(true).create_new(!force).open(file);
    let written = opened.and_then(|mut file| file.write_all(text.as_bytes()));
    written.map_err(|error| Fault::failed(format!("cannot write {}: {error}", file.display())))
}

fn summary(findings: &Findings) -> String {
    let Some(cluster) = &findings.cluster else { return String::new() };
    let workloads = count(cluster.workloads.values().map(|all| all.len()).sum::<usize>(), "workload");
    let seen =
        format!(" Found {workloads} in {} of cluster {}.", count(cluster.workloads.len(), "namespace"), cluster.name);
    cluster.unseen.as_ref().map_or(seen.clone(), |why| format!("{seen}\nNot everything could be seen: {why}"))
}

fn next_steps(findings: &Findings, file: &Path, page: &Page) -> String {
    let config = quoted(&format!("--config={}", file.display())).into_owned();
    let command = |text: String| format!("    {}", page.paint(Style::new().cyan(), text));
    let step = |text: &str| page.paragraph("  ", text);
    let workloads = findings.cluster.iter().flat_map(|cluster| &cluster.workloads);
    let subject = workloads.max_by_key(|(_, all)| all.len()).map(|(namespace, _)| format!("--namespace={namespace}"));
    let mut lines = vec![
        format!("\n{}", page.paint(Style::new().bold().underlined(), "Next")),
        step("Investigate. The file is read only when --config or SENTINEL_CONFIG names it."),
        command(format!("sentinel investigate {config} {}", subject.as_deref().unwrap_or("--service=NAME"))),
    ];
    let context = findings.cluster.as_ref().and_then(|cluster| cluster.context());
    for (system, reach) in findings.systems.iter().filter(|(system, _)| **system != System::Alertmanager) {
        let table = system.table();
        match reach {
            Reach::Named(_) => {}
            Reach::Beside(it) => {
                lines.push(step(&format!("[{table}] is set to {}, which has not been tried.", it.inside())))
            }
            Reach::Offered(_) if context.is_none() => {
                lines.push(step(&format!("Check [{table}] in the file, and uncomment it.")))
            }
            Reach::Offered(addresses) => lines.extend(addresses.iter().take(1).flat_map(|it| {
                let words =
                    format!("To read {} too, keep this running and uncomment [{table}] in the file.", it.product);
                [step(&words), command(it.port_forward(context))]
            })),
        }
    }
    lines.extend([step("After any change to the file, check it."), command(format!("sentinel doctor {config}"))]);
    lines.join("\n")
}
