//! The alerts and the dashboard, on real Prometheus.

use std::net::SocketAddr;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::*;

fn rules(selector: &str) -> Value {
    let values =
        json!({"enabled": true, "noSyncerWrites": true, "reverts": true, "keptLongerThan": "2h", "selector": selector});
    of_kind(&render(json!({"monitoring": {"prometheusRule": values}})), "PrometheusRule")["spec"].clone()
}

fn dashboard_queries() -> Vec<String> {
    let objects = render(json!({"monitoring": {"dashboard": {"enabled": true}}}));
    let dashboard: Value =
        of_kind(&objects, "ConfigMap")["data"]["kube-retain.json"].as_str().unwrap().parse().unwrap();
    let targets = list(&dashboard["panels"]).iter().flat_map(|panel| list(&panel["targets"]));
    targets.map(|target| target["expr"].as_str().unwrap().replace("$__rate_interval", "1m")).collect()
}

/// What an alert's query measures, without its threshold. A misspelt metric leaves an alert silent, but this empty.
fn measure_of(query: &str) -> &str {
    if let Some(absent) = query.strip_prefix("absent(") {
        return absent.trim_end_matches(')');
    }
    query.rsplit_once(['>', '<']).map_or(query.trim_end_matches("== 0"), |(measure, _threshold)| measure)
}

struct Prometheus {
    address: String,
    _process: Process,
    _folder: Folder,
}

impl Prometheus {
    fn scraping(target: SocketAddr) -> Self {
        let folder = Folder::new();
        let address = format!("127.0.0.1:{}", free_port());
        let job = json!({"job_name": "retain", "scrape_interval": "1s", "static_configs": [{"targets": [target]}]});
        let config = folder.write("prometheus.yaml", json!({"scrape_configs": [job]}).to_string());
        let mut command = Command::new("prometheus");
        command.args(["--config.file", &config, "--storage.tsdb.path", &folder.path("data")]);
        command.args(["--web.listen-address", &address]);
        Self { address, _process: Process::spawn(&mut command, folder.path("prometheus.log")), _folder: folder }
    }

    /// Whether the query has a result. `None` if Prometheus is not up or refuses the query.
    fn finds(&self, query: &str) -> Option<bool> {
        let query: String = form_urlencoded::byte_serialize(query.as_bytes()).collect();
        let body = Http::new(None).fetch(&format!("http://{}/api/v1/query?query={query}", self.address))?;
        Some(!list(&body.parse::<Value>().unwrap()["data"]["result"]).is_empty())
    }
}

/// The review of a hub's new image for a Deployment whose image was changed here too.
fn review_that_holds_back(webhook: &Webhook) -> Vec<u8> {
    let first = deployment("pinned");
    let synced = patched(&first, &webhook.answer(&review(&first, &first)));
    let identity = json!({"metadata": {"namespace": "default", "uid": "u"}});
    review(&with_image(first, "app:2"), &merged(with_image(synced, "app:pinned"), identity))
}

#[test]
fn the_alerts_pass_their_unit_tests() {
    let folder = Folder::new();
    folder.write("rules.json", rules("").to_string());
    let tests = folder.write("alerts.yaml", include_str!("../alerts.yaml"));
    assert_has(run(Command::new("promtool").args(["test", "rules", &tests]), "").success(), &["SUCCESS"]);
}

#[test]
fn every_alert_and_panel_finds_its_series_in_a_real_scrape() {
    let folder = Folder::new();
    let map = config_map("c", json!({}));
    let images = json!({"rules": [{"path": "spec.template.spec.containers[*].image"}]});
    let policies = json!([policy("broken", &map, script("error()")), policy("images", &deployment("any"), images)]);
    // The gauges come from reports, which need an API server.
    let cluster = Cluster::start("");
    cluster.install_crd();
    let policies = folder.write("policies.json", policies.to_string());
    let webhook = Webhook::start(&["--policy", &policies, "--kubeconfig", &cluster.kubeconfig, "--no-check-merges"]);
    let prometheus = Prometheus::scraping(webhook.admin);
    let requests = [recorded("restart"), review_that_holds_back(&webhook), review(&map, &map), b"{".to_vec()];
    wait_until("a few scrapes", || {
        for request in &requests {
            webhook.post(request);
        }
        prometheus.finds("count_over_time(kube_retain_held_back_since_timestamp_seconds[1m]) > 2") == Some(true)
    });

    for alert in list(&rules(r#"job="retain""#)["groups"][0]["rules"]) {
        let query = alert["expr"].as_str().unwrap();
        let should_fire = alert["alert"] == "KubeRetainDenying" || alert["alert"] == "KubeRetainHeldBack";
        assert_eq!(prometheus.finds(query), Some(should_fire), "{query}");
        assert_eq!(prometheus.finds(measure_of(query)), Some(true), "{query}");
    }
    let queries = dashboard_queries();
    assert!(queries.len() > 11);
    for query in queries {
        assert_eq!(prometheus.finds(&query), Some(true), "{query}");
    }

    let metrics = webhook.get("/metrics").unwrap();
    let names = metrics.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next());
    let ours = Vec::from_iter(names.filter(|name| name.starts_with("kube_retain")));
    assert_has(std::fs::read_to_string(project("docs/operations.md")).unwrap(), &ours);
}
