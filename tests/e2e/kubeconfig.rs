//! The commands connect as kubectl does.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::mpsc;
use std::thread;

use serde_json::{Value, json};

use crate::support::*;

/// An HTTP proxy that tunnels to loopback, and tells of each tunnel.
fn start_proxy() -> (String, mpsc::Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (sender, tunnels) = mpsc::channel();
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let head: Vec<_> =
                BufReader::new(&client).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let port: u16 = head[0].split([' ', ':']).nth(2).unwrap().parse().unwrap();
            let server = TcpStream::connect(("127.0.0.1", port)).unwrap();
            let _ = sender.send(head[0].clone());
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            for (mut from, mut to) in [(client.try_clone().unwrap(), server.try_clone().unwrap()), (server, client)] {
                thread::spawn(move || std::io::copy(&mut from, &mut to));
            }
        }
    });
    (url, tunnels)
}

#[test]
fn proxies_missing_files_and_login_plugins_work_as_in_kubectl() {
    let cluster = Cluster::start("");
    let folder = &cluster.folder;
    let plain: Value = std::fs::read_to_string(&cluster.kubeconfig).unwrap().parse().unwrap();
    let status = |config: &Value, proxy: &str| {
        let files = format!("{}:{}", folder.path("absent"), folder.write("config", config.to_string()));
        run(Command::new(BINARY).arg("status").env_clear().env("KUBECONFIG", files).env("HTTPS_PROXY", proxy), "")
    };
    let (proxy, tunnels) = start_proxy();
    status(&plain, &proxy).success();
    assert!(tunnels.try_recv().is_err(), "HTTPS_PROXY is not for loopback");
    let mut proxied = plain.clone();
    proxied["clusters"][0]["cluster"]["proxy-url"] = proxy.into();
    status(&proxied, "").success();
    assert_has(tunnels.try_recv().unwrap(), &["CONNECT 127.0.0.1"]);

    let with_plugin = |command: &str, arguments: Value| {
        let exec = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": command, "args": arguments, "interactiveMode": "Never", "installHint": "Get it from your platform team."});
        merged(plain.clone(), json!({"users": [{"name": "test", "user": {"exec": exec}}]}))
    };
    let credential = json!({"kind": "ExecCredential", "status": {"token": plain["users"][0]["user"]["token"]}});
    let script = format!("echo ran >>{}; echo '{credential}'", folder.path("logins"));
    status(&with_plugin("/bin/sh", json!(["-c", script])), "").success();
    assert_eq!(std::fs::read_to_string(folder.path("logins")).unwrap(), "ran\n");
    assert_has(
        status(&with_plugin("no-such-login", json!([])), "").ending_with(2),
        &["no-such-login is not installed", "your platform team"],
    );
}
