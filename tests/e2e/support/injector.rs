//! A second mutating webhook, like a policy engine's: it points images at a mirror and gives a default request.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use base64::prelude::*;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

use super::*;

pub const MIRROR: &str = "mirror/";
pub const INJECTED_STORAGE: &str = "1Gi";

/// Returns its address and its CA. It serves until the tests end.
pub fn start(folder: &Folder) -> (SocketAddr, String) {
    let [certificate, key, ca] = folder.certificate("injector", "localhost");
    let chain = vec![CertificateDer::from_pem_file(certificate).unwrap()];
    let key = PrivateKeyDer::from_pem_file(key).unwrap();
    let config = Arc::new(
        ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(chain, key)
            .unwrap(),
    );
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let tls = ServerConnection::new(config.clone()).unwrap();
            thread::spawn(|| serve(tls, socket));
        }
    });
    (address, std::fs::read_to_string(ca).unwrap())
}

fn serve(tls: ServerConnection, socket: TcpStream) -> io::Result<()> {
    socket.set_nodelay(true)?;
    let mut stream = BufReader::new(StreamOwned::new(tls, socket));
    loop {
        let head = stream.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let length = head.filter_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok()).last();
        let mut body = vec![0; length.ok_or(io::ErrorKind::UnexpectedEof)?];
        stream.read_exact(&mut body)?;
        let answer = answer(&serde_json::from_slice::<Value>(&body)?["request"]).to_string();
        let reply = format!(
            "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: {}\r\n\r\n{answer}",
            answer.len()
        );
        stream.get_mut().write_all(reply.as_bytes())?;
    }
}

fn answer(request: &Value) -> Value {
    let mut containers = request["object"]["spec"]["template"]["spec"]["containers"].clone();
    for container in containers.as_array_mut().into_iter().flatten() {
        let image = container["image"].as_str().unwrap_or_default().trim_start_matches(MIRROR).to_owned();
        container["image"] = format!("{MIRROR}{image}").into();
        let storage = &mut container["resources"]["requests"]["ephemeral-storage"];
        if storage.is_null() {
            *storage = INJECTED_STORAGE.into();
        }
    }
    let patch = json!([{"op": "add", "path": "/spec/template/spec/containers", "value": containers}]);
    let response = json!({"uid": request["uid"], "allowed": true, "patchType": "JSONPatch", "patch": BASE64_STANDARD.encode(patch.to_string())});
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})
}
