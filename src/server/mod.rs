//! The webhook's two HTTP servers, and everything between a request and the core.

pub mod admission;
mod checker;
mod connections;
#[cfg(feature = "harness")]
pub mod harness;
mod intake;
mod listener;
mod recording;
mod reporting;
mod reviewer;
mod routes;
mod searches;
mod validator;
mod worker_pool;
mod workers;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::net::{TcpListener, TcpSocket};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

pub use self::checker::Checker;
use self::connections::Connections;
pub use self::reviewer::Reviewer;
pub use self::validator::Validator;
use crate::telemetry::readiness::Readiness;
use crate::tls::Tls;

/// How long reviews that are under way may take once no new ones are accepted.
const LAST_REVIEWS: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Phase {
    Serving,
    /// No longer ready, but still answering until the API server has heard of that.
    Draining,
    Closing,
}

pub struct Server {
    pub webhook: TcpListener,
    pub admin: TcpListener,
    pub tls: Arc<Tls>,
    pub reviewer: Reviewer,
    pub validator: Validator,
    pub readiness: Readiness,
    pub shutdown_delay: Duration,
}

pub fn bind(address: SocketAddr) -> Result<TcpListener> {
    let bind = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(4096)
    };
    bind().with_context(|| format!("cannot listen on {address}"))
}

impl Server {
    /// Serves until a signal has come and the last review is answered.
    pub async fn run(self) -> Result<()> {
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        tracing::info!(webhook = %self.webhook.local_addr()?, metrics = %self.admin.local_addr()?, "listening");
        let (phase, phases) = watch::channel(Phase::Serving);
        let (webhook, admin) = routes::routers(self.reviewer, self.validator, self.readiness, phases.clone())?;
        tokio::spawn(listener::serve(
            self.webhook,
            Some(self.tls),
            webhook,
            Connections::for_the_webhook(),
            phases.clone(),
        ));
        tokio::spawn(listener::serve(self.admin, None, admin, Connections::for_the_admin_port(), phases));

        let delay = tokio::select! {
            _ = terminate.recv() => self.shutdown_delay,
            _ = interrupt.recv() => Duration::ZERO,
        };
        tracing::info!(seconds = delay.as_secs_f64(), "draining");
        phase.send_replace(Phase::Draining);
        tokio::select! {
            () = tokio::time::sleep(delay) => {}
            _ = interrupt.recv() => {}
        }
        phase.send_replace(Phase::Closing);
        // Each connection holds a receiver until it ends.
        if tokio::time::timeout(LAST_REVIEWS, phase.closed()).await.is_err() {
            tracing::warn!("stopping with requests still under way");
        }
        Ok(())
    }
}
