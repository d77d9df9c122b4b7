//! Programs, ports and patience.

use std::fs::{self, File};
use std::io::Write;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread::sleep;
use std::time::{Duration, Instant};

pub const BINARY: &str = env!("CARGO_BIN_EXE_kube-retain");

pub fn released_binary() -> String {
    std::env::var("KUBE_RETAIN_RELEASED_BINARY").expect("KUBE_RETAIN_RELEASED_BINARY")
}

pub fn project(path: &str) -> String {
    format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))
}

/// Never the same twice, and unlikely to be another test run's.
pub fn serial() -> u32 {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    std::process::id() % 97 * 1000 + NEXT.fetch_add(1, Ordering::Relaxed)
}

/// From below the range that outgoing connections use.
pub fn free_port() -> u16 {
    let mut ports = std::iter::repeat_with(|| 12_000 + (serial() % 20_000) as u16);
    ports.find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).unwrap()
}

/// The deadline only ends a test that would hang. It measures nothing.
#[track_caller]
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(120);
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        sleep(Duration::from_millis(100));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

#[track_caller]
pub fn assert_has(text: impl AsRef<str>, parts: &[&str]) {
    for part in parts {
        assert!(text.as_ref().contains(part), "{part:?} is not in:\n{}", text.as_ref());
    }
}

pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn root(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self, name: &str) -> String {
        self.root().join(name).display().to_string()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.path(name);
        fs::create_dir_all(Path::new(&path).parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// Makes `NAME.crt` and `NAME.key` for `host` and loopback, signed by `NAME-ca.crt`.
    pub fn certificate(&self, name: &str, host: &str) -> [String; 3] {
        let new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 30";
        self.openssl(&format!("{new} -subj /CN={name}-ca -keyout {name}-ca.key -out {name}-ca.crt"));
        self.openssl(&format!("genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -out {name}.key"));
        self.sign(name, host);
        [".crt", ".key", "-ca.crt"].map(|end| self.path(&format!("{name}{end}")))
    }

    /// Makes `NAME.crt` for the key that is in `NAME.key`.
    pub fn sign(&self, name: &str, host: &str) {
        let extensions = format!("-addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1,DNS:{host}");
        let issuer = format!("-CA {name}-ca.crt -CAkey {name}-ca.key");
        self.openssl(&format!(
            "req -x509 -days 30 -subj /CN={name} -key {name}.key {issuer} {extensions} -out {name}.crt"
        ));
    }

    pub fn openssl(&self, words: &str) {
        run(Command::new("openssl").current_dir(self.root()).args(words.split(' ')), "").success();
    }
}

pub struct Finished {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Finished {
    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!(self.code, Some(0), "{}{}", self.out, self.err);
        self.out
    }

    /// Both of its outputs.
    #[track_caller]
    pub fn ending_with(self, code: i32) -> String {
        assert_eq!(self.code, Some(code), "{}{}", self.out, self.err);
        self.out + &self.err
    }
}

fn start(command: &mut Command) -> Child {
    command
        .spawn()
        .unwrap_or_else(|error| panic!("cannot run {:?}, which tests/run provides: {error}", command.get_program()))
}

pub fn run(command: &mut Command, input: impl AsRef<[u8]>) -> Finished {
    let mut child = start(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()));
    let _ = child.stdin.take().unwrap().write_all(input.as_ref());
    let output = child.wait_with_output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    Finished { code: output.status.code(), out, err }
}

pub fn kube_retain(words: &[&str]) -> Finished {
    run(Command::new(BINARY).args(words).env("KUBECONFIG", "/dev/null/none"), "")
}

/// A program in the background. Dropping it kills it.
pub struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    pub fn spawn(command: &mut Command, log: impl Into<PathBuf>) -> Self {
        let log = log.into();
        let file = File::create(&log).unwrap();
        Self { child: start(command.stdin(Stdio::null()).stdout(file.try_clone().unwrap()).stderr(file)), log }
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap_or_default()
    }

    pub fn terminate(&self) {
        run(Command::new("sh").args(["-c", &format!("kill -TERM {}", self.child.id())]), "").success();
    }

    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    /// Its exit code once it has ended; -1 if a signal ended it.
    pub fn exit_code(&mut self) -> Option<i32> {
        self.child.try_wait().unwrap().map(|status| status.code().unwrap_or(-1))
    }

    /// `VmRSS` is its memory now, and `VmHWM` the peak.
    pub fn mebibytes(&self, measure: &str) -> f64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let line = status.lines().find(|line| line.starts_with(measure)).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() / 1024.0
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = self.log();
            let last: Vec<_> = log.lines().rev().take(4).map(|line| &line[..line.floor_char_boundary(300)]).collect();
            eprintln!("--- the end of {}, last line first\n{}", self.log.display(), last.join("\n"));
        }
    }
}
