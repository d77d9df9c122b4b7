//! Accepts connections and speaks HTTP on them, in the way that the API server's client needs.
//!
//! That client does not retry a POST on a connection that is reset. So the server is never the first
//! to close an idle connection, and while it drains it asks for each one to be closed.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::{HeaderValue, Request, Version, header};
use hyper::body::Incoming;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;

use super::Phase;
use super::connections::{Connections, Slot};
use super::intake::UNCOUNTED_BYTES;
use crate::tls::Tls;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// Longer than the API server's 90 s.
const IDLE_TIMEOUT: Duration = Duration::from_secs(150);
const TLS_RECORD_BYTES: usize = 16 << 10;
const STREAMS: u32 = 128;
const STREAM_WINDOW: u32 = 64 << 10;

pub async fn serve(
    listener: TcpListener,
    tls: Option<Arc<Tls>>,
    router: Router,
    connections: Arc<Connections>,
    phases: watch::Receiver<Phase>,
) {
    let mut closing = pin!(closing(phases.clone()));
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            () = &mut closing => return,
        };
        match accepted {
            Ok((stream, _)) => {
                let connection =
                    Connection { slot: Arc::new(connections.admit()), router: router.clone(), phases: phases.clone() };
                tokio::spawn(connection.run(stream, tls.clone()));
            }
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        }
    }
}

async fn closing(mut phases: watch::Receiver<Phase>) {
    let _ = phases.wait_for(|phase| *phase == Phase::Closing).await;
}

struct Connection {
    slot: Arc<Slot>,
    router: Router,
    phases: watch::Receiver<Phase>,
}

impl Connection {
    async fn run(self, stream: TcpStream, tls: Option<Arc<Tls>>) {
        let _ = stream.set_nodelay(true);
        let Some(tls) = tls else { return self.speak_http(stream, false).await };
        let Some(config) = tls.config() else { return };
        // rustls asks for 4 KiB at a time, which would be several system calls for one review.
        let stream = BufReader::with_capacity(TLS_RECORD_BYTES, stream);
        let handshake = tokio::select! {
            handshake = tokio::time::timeout(HANDSHAKE_TIMEOUT, TlsAcceptor::from(config).accept(stream)) => handshake,
            () = self.slot.evicted() => return,
            () = closing(self.phases.clone()) => return,
        };
        match handshake {
            Ok(Ok(stream)) => {
                let is_http2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
                // Boxed, so that a stalled handshake does not pay for the HTTP state.
                Box::pin(self.speak_http(stream, is_http2)).await;
            }
            Ok(Err(error)) => tracing::debug!(%error, "TLS handshake failed"),
            Err(_) => tracing::debug!("TLS handshake timed out"),
        }
    }

    async fn speak_http(self, stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static, is_http2: bool) {
        let router = TowerToHyperService::new(self.router);
        let slot = self.slot.clone();
        let phases = self.phases.clone();
        let service = service_fn(move |request: Request<Incoming>| {
            slot.note_request();
            let must_close = request.version() < Version::HTTP_2 && *phases.borrow() > Phase::Serving;
            let response = router.call(request);
            async move {
                let mut response = response.await?;
                if must_close {
                    response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
                }
                Ok::<_, Infallible>(response)
            }
        });
        let builder = builder(is_http2);
        let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
        tokio::select! {
            biased;
            _ = &mut connection => return,
            () = self.slot.evicted() => return,
            () = closing(self.phases.clone()) => connection.as_mut().graceful_shutdown(),
        }
        let _ = connection.await;
    }
}

fn builder(is_http2: bool) -> Builder<TokioExecutor> {
    let mut builder = Builder::new(TokioExecutor::new());
    // hyper's timeout for the header is also its timeout for an idle connection.
    builder.http1().timer(TokioTimer::new()).header_read_timeout(IDLE_TIMEOUT).max_buf_size(UNCOUNTED_BYTES);
    // Each stream has a window of its own, so bodies that wait for memory cannot block the others.
    builder
        .http2()
        .timer(TokioTimer::new())
        .keep_alive_interval(IDLE_TIMEOUT)
        .max_concurrent_streams(STREAMS)
        .initial_stream_window_size(STREAM_WINDOW)
        .initial_connection_window_size(STREAM_WINDOW * STREAMS);
    if is_http2 { builder.http2_only() } else { builder.http1_only() }
}
