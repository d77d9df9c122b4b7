//! Runs the commands of the README and the tutorial as they are printed, and follows every link in the manual.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use regex_automata::meta::Regex;

use crate::support::*;

/// What cannot run inside a test. Each is spelled in full, so that a change to one in the manual is noticed.
const NOT_RUN: [&str; 6] = [
    // That is these tests.
    "tests/run",
    // The binary under test is on PATH already, and the pods run it in place of an image.
    "cargo install --locked --path .",
    concat!("docker build --tag kube-retain:", env!("CARGO_PKG_VERSION"), " ."),
    concat!("kind load docker-image kube-retain:", env!("CARGO_PKG_VERSION"), " --name retain"),
    // The test brings its own cluster.
    "kind create cluster --name retain",
    "kind delete cluster --name retain",
];

/// A command in a `sh` block, or one in a `console` block with the output that is shown.
struct Step {
    command: String,
    output: Option<String>,
}

fn steps_in(page: &str) -> Vec<Step> {
    let mut steps = Vec::new();
    for block in page.replace("\\\n", "").split("```").skip(1).step_by(2) {
        let (language, text) = block.split_once('\n').unwrap();
        for line in text.lines() {
            match (language, line.strip_prefix("$ ")) {
                ("sh", _) => steps.push(Step { command: line.split(" #").next().unwrap().trim().into(), output: None }),
                ("console", Some(command)) => steps.push(Step { command: command.into(), output: Some(String::new()) }),
                ("console", None) => steps.last_mut().unwrap().output.as_mut().unwrap().extend([line, "\n"]),
                ("yaml", _) => {}
                _ => panic!("a block of {language:?} would go untested"),
            }
        }
    }
    steps
}

/// The line to run in place of a printed one.
fn runnable(command: &str) -> String {
    match command.split_once(' ') {
        Some(("kubectl" | "kube-retain", _)) => command.into(),
        // Only root may listen on 443, and the default ports may be taken on this machine.
        Some(("helm", words)) => {
            format!("helm4 {words} --set service.port={},port={},metricsPort={}", free_port(), free_port(), free_port())
        }
        _ => match command.strip_prefix("cargo run -- ").or(command.strip_prefix("cargo run --release -- ")) {
            Some(words) => format!("kube-retain {words}"),
            None => panic!("the manual shows a command that this test does not know: {command}"),
        },
    }
}

/// The words of each line, without ages such as `12s`. Those also change the widths of a table's columns.
fn comparable(output: &str) -> Vec<Vec<&str>> {
    let is_an_age = |word: &str| word.strip_suffix('s').is_some_and(|number| number.parse::<u32>().is_ok());
    output.lines().map(|line| line.split_whitespace().filter(|word| !is_an_age(word)).collect()).collect()
}

/// Someone at a terminal in a clone of the project.
struct Reader {
    clone: Folder,
    kubeconfig: String,
}

impl Reader {
    fn new(kubeconfig: &str) -> Self {
        let clone = Folder::new();
        for folder in ["charts", "examples"] {
            symlink(project(folder), clone.path(folder)).unwrap();
        }
        Self { kubeconfig: clone.write("kubeconfig", kubeconfig), clone }
    }

    fn shell(&self, line: &str) -> Command {
        let path = format!("{}:{}", Path::new(BINARY).parent().unwrap().display(), std::env::var("PATH").unwrap());
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("exec {line} 2>&1")]).current_dir(self.clone.root()).env("PATH", path);
        shell.env("KUBECONFIG", &self.kubeconfig).env("KUBECACHEDIR", self.clone.path("cache")).env_remove("COLUMNS");
        shell
    }

    fn follow(&self, file: &str) {
        let page = fs::read_to_string(project(file)).unwrap();
        let steps = steps_in(&page);
        assert!(steps.iter().any(|step| step.output.is_some()), "{file} shows no output");
        let mut wrong = String::new();
        for Step { command, output } in steps.iter().filter(|step| !NOT_RUN.contains(&step.command.as_str())) {
            let line = runnable(command);
            if line == "kube-retain serve" {
                self.serve(&line, &page);
            } else if let Some(printed) = self.other_output(&line, output.as_deref()) {
                wrong.extend(["$ ", command, "\n", &printed, "\n"]);
            }
        }
        assert!(wrong.is_empty(), "{file} shows other output than this:\n{wrong}");
    }

    /// What the command prints, if that is not what is shown. `status` gets time for a report to be written.
    fn other_output(&self, line: &str, shown: Option<&str>) -> Option<String> {
        let patience = Duration::from_secs(if line.starts_with("kube-retain status") { 30 } else { 0 });
        let start = Instant::now();
        loop {
            let finished = run(&mut self.shell(line), "");
            // `kubectl replace` does not try again if a controller has written the status since it read the object.
            if line.starts_with("kubectl replace") && finished.out.contains("the object has been modified") {
                continue;
            }
            let printed = finished.success();
            if comparable(shown?) == comparable(&printed) {
                return None;
            } else if start.elapsed() >= patience {
                return Some(printed);
            }
            std::thread::sleep(Duration::from_millis(500));
        }
    }

    /// It runs on free ports, so `--help` stands witness for the address that the page names.
    fn serve(&self, line: &str, page: &str) {
        let [webhook, metrics] = [free_port(), free_port()].map(|port| format!("127.0.0.1:{port}"));
        let mut command = self.shell(line);
        command.env("KUBE_RETAIN_LISTEN", &webhook).env("KUBE_RETAIN_METRICS_LISTEN", metrics);
        let mut process = Process::spawn(&mut command, self.clone.path("serve.log"));
        wait_until("serve to listen", || process.log().contains(&format!("listening webhook={webhook}")));
        assert_eq!(process.exit_code(), None);
        assert_has(page, &["`listening webhook=127.0.0.1:8443`"]);
        assert_has(kube_retain(&["serve", "--help"]).success(), &["127.0.0.1:8443"]);
    }
}

#[test]
fn the_readmes_commands_need_no_cluster_and_print_what_it_shows() {
    Reader::new("").follow("README.md");
}

#[test]
fn the_tutorials_commands_print_what_it_shows() {
    let release = Release::prepare("helm4", &[]);
    let mut kubeconfig: serde_json::Value = fs::read_to_string(&release.cluster.kubeconfig).unwrap().parse().unwrap();
    // The name that kind gives its administrator.
    kubeconfig["users"][0]["user"]["as"] = "kubernetes-admin".into();
    kubeconfig["users"][0]["user"]["as-groups"] = ["system:masters"].into();
    Reader::new(&kubeconfig.to_string()).follow("docs/tutorial.md");
}

#[test]
#[should_panic = "does not know: docker push"]
fn an_unknown_command_fails_the_test() {
    runnable("docker push kube-retain");
}

fn pages_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let pages = entries.filter(|path| !path.ends_with("target") && !path.ends_with(".git"));
    let pages = pages.flat_map(|path| if path.is_dir() { pages_in(&path) } else { vec![path] });
    pages.filter(|path| path.extension().is_some_and(|extension| extension == "md")).collect()
}

/// A page without its code blocks.
fn prose_of(page: &Path) -> String {
    fs::read_to_string(page).unwrap().split("```").step_by(2).collect()
}

/// As GitHub makes them from the headings.
fn anchors_of(page: &Path) -> Vec<String> {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    prose_of(page).lines().filter(|line| line.starts_with('#')).map(anchor).collect()
}

#[test]
fn every_relative_link_leads_to_a_file_and_a_heading() {
    let link = Regex::new(r"\]\([^)\s]+\)").unwrap();
    let (mut followed, mut broken) = (0, Vec::new());
    for page in pages_in(Path::new(&project(""))) {
        let prose = prose_of(&page);
        let targets = link.find_iter(&prose).map(|found| &prose[found.start() + 2..found.end() - 1]);
        for target in targets.filter(|target| !target.contains("://")) {
            let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
            let file = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            followed += 1;
            if !file.exists() || !(anchor.is_empty() || anchors_of(&file).iter().any(|one| one == anchor)) {
                broken.push(format!("{}: {target}", page.display()));
            }
        }
    }
    assert!(followed > 50 && broken.is_empty(), "of {followed} links, these are broken: {broken:#?}");
}
