//! A second mutating webhook, like a policy engine's: it points images at a mirror and gives a default request.

use std::net::{SocketAddr, TcpListener};

use serde_json::{Value, json};

use super::*;

pub const MIRROR: &str = "mirror/";
pub const INJECTED_STORAGE: &str = "1Gi";

/// Returns its address and its CA. It serves until the tests end.
pub fn start(folder: &Folder) -> (SocketAddr, String) {
    let [certificate, key, ca] = folder.certificate("injector", "localhost");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    plain_webhook::start(listener, &certificate, &key, patch);
    (address, std::fs::read_to_string(ca).unwrap())
}

fn patch(review: &[u8]) -> Value {
    let mut review: Value = serde_json::from_slice(review).unwrap();
    let mut containers = review["request"]["object"]["spec"]["template"]["spec"]["containers"].take();
    for container in containers.as_array_mut().into_iter().flatten() {
        let image = container["image"].as_str().unwrap_or_default().trim_start_matches(MIRROR).to_owned();
        container["image"] = format!("{MIRROR}{image}").into();
        let storage = &mut container["resources"]["requests"]["ephemeral-storage"];
        if storage.is_null() {
            *storage = INJECTED_STORAGE.into();
        }
    }
    json!([{"op": "add", "path": "/spec/template/spec/containers", "value": containers}])
}
