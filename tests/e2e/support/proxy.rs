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
        let (listener, proxy) = (TcpListener::bind(address).unwrap(), Self { address, backends: Arc::default() });
        let backends = proxy.backends.clone();
        thread::spawn(move || {
            for (turn, client) in listener.incoming().flatten().enumerate() {
                let backends = backends.lock().unwrap().clone();
                // As with kube-proxy, a dead pod that is still listed fails the connection.
                let Some(Ok(pod)) = backends.get(turn % backends.len().max(1)).map(TcpStream::connect) else {
                    continue;
                };
                for (mut from, mut to) in [(client.try_clone().unwrap(), pod.try_clone().unwrap()), (pod, client)] {
                    thread::spawn(move || {
                        let _ = (to.set_nodelay(true), copy(&mut from, &mut to), to.shutdown(Shutdown::Both));
                    });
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
