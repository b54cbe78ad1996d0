//! PostgreSQL, with `pg_stat_statements` loaded. Every role may connect from loopback without a password.

use std::{
    fs,
    os::unix::{
        fs::{MetadataExt, PermissionsExt, chown},
        process::CommandExt,
    },
    path::{Path, PathBuf},
    process::Command,
};

use crate::process::{Process, folder, free_address, port, run};

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

pub struct Postgres {
    /// `127.0.0.1:PORT`
    pub address: String,
    process: Process,
}

impl Postgres {
    pub fn start() -> Self {
        Self::with_settings(&["shared_preload_libraries=pg_stat_statements"])
    }

    /// Each is `NAME=VALUE`.
    pub fn with_settings(settings: &[&str]) -> Self {
        Self::with_files(settings, &[])
    }

    /// Each is a name in the data directory, such as `pg_hba.conf` or `server.key`, and its content.
    pub fn with_files(settings: &[&str], files: &[(&str, &str)]) -> Self {
        let folder = folder("postgres");
        let is_root = fs::metadata(&folder).unwrap().uid() == 0;
        if is_root {
            chown(&folder, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        let unprivileged = |name| {
            let mut command = Command::new(program(name));
            if is_root {
                command.uid(NOBODY).gid(NOBODY);
            }
            command
        };
        let options = ["-D", "data", "-A", "trust", "-U", "postgres", "-E", "UTF8", "--no-locale", "--no-sync"];
        run(unprivileged("initdb").args(options).current_dir(&folder));
        for (name, content) in files {
            let path = AsRef::<Path>::as_ref(&folder).join("data").join(name);
            fs::write(&path, content).unwrap();
            fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
            if is_root {
                chown(&path, Some(NOBODY), Some(NOBODY)).unwrap();
            }
        }

        let prepare = |_: &Path| {
            let (address, mut command) = (free_address(), unprivileged("postgres"));
            command.args(["-D", "data", "-p", port(&address)]);
            for setting in
                ["listen_addresses=127.0.0.1", "unix_socket_directories=", "fsync=off"].iter().chain(settings)
            {
                command.args(["-c", setting]);
            }
            (command, address)
        };
        let (process, address) = Process::start(folder, "QUIT", prepare, |address| is_ready(address));
        Self { address, process }
    }

    /// As a crash would: the next start has to recover from the log.
    pub fn stop(&mut self) {
        self.process.stop();
    }

    /// At the same address.
    pub fn start_again(&mut self) {
        self.process.start_again(|| is_ready(&self.address));
    }

    /// The superuser is `postgres`, and so is the first database.
    pub fn url(&self, role: &str, database: &str) -> String {
        format!("postgres://{role}@{}/{database}", self.address)
    }

    /// Runs SQL as the superuser, in one transaction, and gives the rows with `|` between their fields.
    pub fn execute(&self, database: &str, sql: &str) -> String {
        let options = ["-X", "-q", "-A", "-t", "-d", &self.url("postgres", database), "-c", sql];
        run(Command::new(program("psql")).args(options)).trim_end().to_owned()
    }
}

fn is_ready(address: &str) -> bool {
    let mut command = Command::new(program("pg_isready"));
    command.args(["-q", "-d", &format!("postgres://postgres@{address}")]).status().is_ok_and(|it| it.success())
}

/// Debian keeps the server's programs off `PATH`. Another version's that are on it come first.
fn program(name: &str) -> PathBuf {
    if std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).any(|bin| bin.join("initdb").exists()) {
        return name.into();
    }
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let servers = versions.map(|version| version.path().join("bin")).filter(|bin| bin.join("initdb").exists());
    servers.max().map_or_else(|| name.into(), |bin| bin.join(name))
}
