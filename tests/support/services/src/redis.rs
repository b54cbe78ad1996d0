//! Redis, which keeps nothing over a restart.

use std::{path::Path, process::Command};

use crate::process::{Process, folder, free_address, port, run};

pub struct Redis {
    /// `127.0.0.1:PORT`
    pub address: String,
    process: Process,
}

impl Redis {
    pub fn start() -> Self {
        let prepare = |_: &Path| {
            let (address, mut command) = (free_address(), Command::new("redis-server"));
            command.args(["--bind", "127.0.0.1", "--port", port(&address), "--save", ""]);
            (command, address)
        };
        let (process, address) = Process::start(folder("redis"), "KILL", prepare, |address| is_ready(address));
        Self { address, process }
    }

    pub fn url(&self) -> String {
        format!("redis://{}", self.address)
    }

    /// Runs one command, and gives the reply with a line for each of its parts.
    pub fn execute(&self, command: &[&str]) -> String {
        run(client(&self.address).args(command)).trim_end().to_owned()
    }

    pub fn stop(&mut self) {
        self.process.stop();
    }

    /// At the same address.
    pub fn start_again(&mut self) {
        self.process.start_again(|| is_ready(&self.address));
    }
}

fn is_ready(address: &str) -> bool {
    client(address).arg("PING").output().is_ok_and(|output| output.stdout.starts_with(b"PONG"))
}

fn client(address: &str) -> Command {
    let mut command = Command::new("redis-cli");
    command.args(["-h", "127.0.0.1", "-p", port(address)]);
    command
}
