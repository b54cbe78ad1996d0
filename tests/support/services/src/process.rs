//! A child process with a folder and a log.

use std::{
    fs::{self, File},
    net::{TcpListener, UdpSocket},
    ops::Range,
    path::Path,
    process::{Child, Command, Stdio},
    sync::{
        LazyLock,
        atomic::{AtomicUsize, Ordering},
    },
    thread::sleep,
    time::{Duration, Instant},
};

use tempfile::TempDir;

const PAUSE: Duration = Duration::from_millis(50);
const MOST_PAUSES: u32 = 2400;
/// Someone else may take a free port before the service binds it.
const MOST_STARTS: u32 = 3;
/// Below those that the kernel gives to connections and to binds of port 0.
const PORTS: Range<usize> = 20_000..32_000;

pub struct Process {
    child: Child,
    command: Command,
    /// What `kill` takes to end it together with its own children.
    signal: &'static str,
    folder: TempDir,
}

impl Process {
    /// `prepare` gives the command, and what `is_ready` needs to find the service. It is asked again if that exits.
    pub fn start<A>(
        folder: TempDir,
        signal: &'static str,
        prepare: impl Fn(&Path) -> (Command, A),
        is_ready: impl Fn(&A) -> bool,
    ) -> (Self, A) {
        let log = folder.path().join("log");
        for _ in 0..MOST_STARTS {
            let (mut command, address) = prepare(folder.path());
            let output = File::create(&log).unwrap();
            command.current_dir(folder.path()).stdin(Stdio::null()).stdout(output.try_clone().unwrap()).stderr(output);
            let mut child = command.spawn().unwrap_or_else(|error| missing(&command, &error));
            for _ in 0..MOST_PAUSES {
                sleep(PAUSE);
                if child.try_wait().unwrap().is_some() {
                    break;
                }
                if is_ready(&address) {
                    return (Self { child, command, signal, folder }, address);
                }
            }
            let _ = child.kill();
            child.wait().unwrap();
        }
        panic!("a service did not start:\n{}", fs::read_to_string(log).unwrap());
    }

    /// Its working folder, which holds its `log`.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// With the same arguments and folder. Its address may be taken for a moment, so it is tried until it runs.
    pub fn start_again(&mut self, is_ready: impl Fn() -> bool) {
        eventually("a service to start again", || {
            if self.child.try_wait().unwrap().is_some() {
                self.child = self.command.spawn().unwrap();
            }
            is_ready().then_some(())
        });
    }

    pub fn stop(&mut self) {
        if self.child.try_wait().is_ok_and(|exit| exit.is_some()) {
            return;
        }
        let signalled = Command::new("sh").arg("-c").arg(format!("kill -{} {}", self.signal, self.child.id())).status();
        if !signalled.is_ok_and(|status| status.success()) {
            let _ = self.child.kill();
        }
        let _ = self.child.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.stop();
    }
}

/// Runs it to its end, and gives what it printed.
pub fn run(command: &mut Command) -> String {
    let output = command.stdin(Stdio::null()).output().unwrap_or_else(|error| missing(command, &error));
    assert!(
        output.status.success(),
        "{:?} {:?} failed: {}",
        command.get_program(),
        command.get_args(),
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8_lossy(&output.stdout).into_owned()
}

fn missing(command: &Command, error: &std::io::Error) -> ! {
    panic!("cannot run {:?} ({error}); put the folders that lab/install prints on PATH", command.get_program())
}

/// The deadline only keeps a test that hangs from hanging the suite.
pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(start.elapsed() < Duration::from_secs(120), "gave up waiting for {what}");
        // Looking costs the server work, so a long wait looks less often.
        sleep((start.elapsed() / 4).clamp(Duration::from_millis(25), Duration::from_millis(500)));
    }
}

pub fn folder(service: &str) -> TempDir {
    tempfile::Builder::new().prefix(&format!("sentinel-{service}-")).tempdir().unwrap()
}

/// `127.0.0.1:PORT`. Nothing else in this process gets the port while its service is yet to start, or is stopped.
pub fn free_address() -> String {
    static NEXT: LazyLock<AtomicUsize> = LazyLock::new(|| fastrand::usize(..PORTS.len()).into());
    let next = |_| format!("127.0.0.1:{}", PORTS.start + NEXT.fetch_add(1, Ordering::Relaxed) % PORTS.len());
    PORTS.map(next).find(|address| TcpListener::bind(address).is_ok()).expect("every port is taken")
}

pub(crate) fn port(address: &str) -> &str {
    address.rsplit(':').next().unwrap()
}

pub fn free_udp_address() -> String {
    UdpSocket::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string()
}

/// It goes straight to loopback, whatever proxy the environment names.
pub fn agent() -> ureq::Agent {
    ureq::Agent::config_builder().proxy(None).timeout_global(Some(Duration::from_secs(60))).build().into()
}

pub fn answers(url: &str) -> bool {
    agent().get(url).call().is_ok()
}
