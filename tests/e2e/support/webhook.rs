//! `kube-retain serve` as a process.

use std::net::SocketAddr;
use std::process::Command;
use std::time::Duration;

use serde_json::Value;

use super::*;

/// Adds up the lines of a metrics page that contain all of `parts`.
pub fn sum_of_series(page: &str, parts: &[&str]) -> f64 {
    let lines = page.lines().filter(|line| !line.starts_with('#') && parts.iter().all(|part| line.contains(part)));
    lines.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
}

pub struct Webhook {
    pub process: Process,
    pub folder: Folder,
    pub address: SocketAddr,
    pub admin: SocketAddr,
    pub http: Http,
    command: Command,
}

impl Webhook {
    /// What each review is given: the most that the API server allows.
    pub const TIMEOUT: Duration = Duration::from_secs(30);

    pub fn start(flags: &[&str]) -> Self {
        Self::start_with(Command::new(BINARY), flags)
    }

    /// Its certificate is `tls.crt` in its folder. `command` ends in the binary.
    pub fn start_with(command: Command, flags: &[&str]) -> Self {
        let mut webhook = Self::launch(command, flags);
        webhook.wait_until_ready();
        webhook
    }

    pub fn launch(mut command: Command, flags: &[&str]) -> Self {
        let folder = Folder::new();
        let [certificate, key, ca] = folder.certificate("tls", "localhost");
        let [address, admin] = [(); 2].map(|()| SocketAddr::from(([127, 0, 0, 1], free_port())));
        command.args(["serve", "--listen", &address.to_string(), "--metrics-listen", &admin.to_string()]);
        command.args(["--tls-cert", &certificate, "--tls-key", &key]).args(flags);
        let process = Process::spawn(&mut command, folder.path("webhook.log"));
        Self { process, folder, address, admin, http: Http::new(Some(&ca)), command }
    }

    pub fn restart(&mut self) {
        self.process.kill();
        self.process = Process::spawn(&mut self.command, self.folder.path("webhook.log"));
    }

    pub fn wait_until_ready(&mut self) {
        wait_until("a ready webhook", || {
            assert_eq!(self.process.exit_code(), None);
            self.get("/readyz").is_some()
        });
    }

    pub fn ca(&self) -> String {
        std::fs::read_to_string(self.folder.path("tls-ca.crt")).unwrap()
    }

    pub fn wire(&self) -> Wire {
        Wire::connect(self.address, "localhost", &self.ca()).unwrap()
    }

    pub fn get(&self, route: &str) -> Option<String> {
        self.http.fetch(&format!("http://{}{route}", self.admin))
    }

    /// The sum of the series whose lines contain all of `parts`.
    pub fn metric(&self, parts: &[&str]) -> f64 {
        sum_of_series(&self.get("/metrics").unwrap(), parts)
    }

    pub fn try_post(&self, body: &[u8]) -> Result<Reply, ureq::Error> {
        let url = format!("https://{}/mutate?timeout={}s", self.address, Self::TIMEOUT.as_secs());
        self.http.send("POST", &url, &[], body)
    }

    pub fn post(&self, body: &[u8]) -> Reply {
        self.try_post(body).unwrap()
    }

    #[track_caller]
    pub fn answer(&self, review: &[u8]) -> Value {
        self.post(review).json()["response"].take()
    }

    /// Empty if there is none.
    #[track_caller]
    pub fn patch(&self, review: &[u8]) -> String {
        let answer = self.answer(review);
        assert_eq!(answer["allowed"], true, "{answer}");
        from_base64(&answer["patch"])
    }
}
