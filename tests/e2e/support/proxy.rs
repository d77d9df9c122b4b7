//! Stands where kube-proxy would: spreads a Service's connections over its ready pods.

use std::io::copy;
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

#[derive(Clone)]
pub struct Proxy {
    pub address: SocketAddr,
    backends: Arc<Mutex<Vec<SocketAddr>>>,
}

impl Proxy {
    pub fn listen(address: SocketAddr) -> Self {
        assert!(address.ip().is_loopback());
        let listener = TcpListener::bind(address).unwrap();
        let proxy = Self { address, backends: Arc::default() };
        let backends = proxy.backends.clone();
        thread::spawn(move || {
            for (turn, client) in listener.incoming().flatten().enumerate() {
                let backends = backends.lock().unwrap().clone();
                let backend = backends.get(turn % backends.len().max(1));
                // As with kube-proxy, a dead pod that is still listed fails the connection.
                if let Some(Ok(pod)) = backend.map(TcpStream::connect) {
                    forward(&client, &pod);
                    forward(&pod, &client);
                }
            }
        });
        proxy
    }

    /// Connections that are open stay where they are.
    pub fn route_to(&self, backends: Vec<SocketAddr>) {
        *self.backends.lock().unwrap() = backends;
    }
}

fn forward(from: &TcpStream, to: &TcpStream) {
    let mut from = from.try_clone().unwrap();
    let mut to = to.try_clone().unwrap();
    // Either end may close at any moment, which is no error here.
    thread::spawn(move || {
        let _ = to.set_nodelay(true);
        let _ = copy(&mut from, &mut to);
        let _ = to.shutdown(Shutdown::Both);
    });
}
