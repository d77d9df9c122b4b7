//! The alerts and the dashboard, on real Prometheus.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::*;

fn rules(selector: &str) -> Value {
    let values = json!({"enabled": true, "noSyncerWrites": true, "reverts": true, "selector": selector});
    of_kind(&render(json!({"monitoring": {"prometheusRule": values}})), "PrometheusRule")["spec"].clone()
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
    let (folder, map) = (Folder::new(), config_map("c", json!({})));
    let webhook =
        Webhook::start(&["--policy", &folder.write("p.json", policy("broken", &map, script("error()")).to_string())]);
    let scrape = json!({
        "job_name": "retain",
        "scrape_interval": "1s",
        "static_configs": [{"targets": [webhook.admin.to_string()]}],
    });
    let (config, address) = (
        folder.write("prometheus.yaml", json!({"scrape_configs": [scrape]}).to_string()),
        format!("127.0.0.1:{}", free_port()),
    );
    let flags =
        ["--config.file", &config, "--storage.tsdb.path", &folder.path("data"), "--web.listen-address", &address];
    let _prometheus = Process::spawn(Command::new("prometheus").args(flags), folder.path("prometheus.log"));
    let series = |query: &str| {
        let url = format!(
            "http://{address}/api/v1/query?query={}",
            form_urlencoded::byte_serialize(query.as_bytes()).collect::<String>()
        );
        Http::new(None)
            .fetch(&url)
            .map(|body| list(&serde_json::from_str::<Value>(&body).unwrap()["data"]["result"]).len())
    };
    wait_until("a few scrapes", || {
        for body in [recorded("restart"), review(&map, &map), b"{".to_vec()] {
            webhook.post(&body);
        }
        series("count_over_time(kube_retain_refused_total[1m]) > 2") == Some(1)
    });

    for alert in list(&rules(r#"job="retain""#)["groups"][0]["rules"]) {
        let query = alert["expr"].as_str().unwrap();
        assert_eq!(series(query), Some(usize::from(alert["alert"] == "KubeRetainDenying")), "{query}");
        // An alert that is silent because its metric is misspelt would pass the above.
        let measure = query.strip_prefix("absent(").map_or_else(
            || query.rsplitn(2, ['>', '<']).last().unwrap().trim_end_matches("== 0"),
            |inner| inner.trim_end_matches(')'),
        );
        assert!(series(measure) > Some(0), "{measure}");
    }
    let objects = render(json!({"monitoring": {"dashboard": {"enabled": true}}}));
    let dashboard: Value =
        serde_json::from_str(of_kind(&objects, "ConfigMap")["data"]["kube-retain.json"].as_str().unwrap()).unwrap();
    let queries: Vec<_> = list(&dashboard["panels"]).iter().flat_map(|panel| list(&panel["targets"])).collect();
    assert!(queries.len() > 9);
    for query in queries.iter().map(|target| target["expr"].as_str().unwrap().replace("$__rate_interval", "1m")) {
        assert!(series(&query) > Some(0), "{query}");
    }

    let page = std::fs::read_to_string(project("docs/operations.md")).unwrap();
    let metrics = webhook.get("/metrics").unwrap();
    let names = metrics
        .lines()
        .filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next())
        .filter(|name| name.starts_with("kube_retain"));
    assert_has(page, &Vec::from_iter(names));
}
