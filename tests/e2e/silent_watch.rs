//! A replica whose connections to the API server are dropped on the way, with no reset.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, channel};
use std::thread;

use serde_json::json;

use crate::support::*;

/// Forwards each connection, and hands out a switch that makes that connection swallow all data.
fn forward_to(port: u16, listener: TcpListener) -> Receiver<Arc<AtomicBool>> {
    let (sender, switches) = channel();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let Ok(server) = TcpStream::connect(("127.0.0.1", port)) else { return };
            let is_silent = Arc::new(AtomicBool::new(false));
            for (from, to) in [(&client, &server), (&server, &client)] {
                let (mut from, mut to, is_silent) =
                    (from.try_clone().unwrap(), to.try_clone().unwrap(), is_silent.clone());
                thread::spawn(move || {
                    let mut buffer = [0; 16 << 10];
                    while let Ok(length @ 1..) = from.read(&mut buffer) {
                        if !is_silent.load(Ordering::Relaxed) && to.write_all(&buffer[..length]).is_err() {
                            return;
                        }
                    }
                });
            }
            let _ = sender.send(is_silent);
        }
    });
    switches
}

#[test]
fn a_replica_whose_watch_has_gone_silent_connects_again_and_hears_of_a_new_policy() {
    let cluster = Cluster::start("");
    cluster.install_crd();
    let direct = std::fs::read_to_string(&cluster.kubeconfig).unwrap();
    let port = direct.split("https://127.0.0.1:").nth(1).unwrap().split('"').next().unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let forwarded = direct.replace(&format!("127.0.0.1:{port}"), &listener.local_addr().unwrap().to_string());
    let switches = forward_to(port.parse().unwrap(), listener);
    let webhook = Webhook::start(&["--kubeconfig", &cluster.folder.write("forwarded", forwarded)]);

    let map = config_map("c", json!({"a": "1", "b": "1"}));
    let keep = |key: &str| {
        cluster.kubectl_apply(&policy(key, &map, json!({"rules": [{"path": format!("data.{key}")}]}))).success();
        cluster.api.ready_message(&format!("{POLICIES}/{key}"), "InForce");
    };
    keep("a");
    switches.try_iter().for_each(|is_silent| is_silent.store(true, Ordering::Relaxed));
    keep("b");
    assert_has(webhook.patch(&review(&config_map("c", json!({})), &map)), &["/data/b"]);
    assert_has(webhook.process.log(), &["cannot watch"]);
}
