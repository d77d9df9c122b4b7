//! The routes of both ports.

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use tokio::sync::watch;

use super::intake::{Deadline, Intake, Refusal};
use super::reviewer::Reviewed;
use super::searches::Verdict;
use super::workers::Workers;
use super::{Phase, Reviewer, Validator};
use crate::telemetry::readiness::Readiness;

struct App {
    reviewer: Reviewer,
    validator: Validator,
    readiness: Readiness,
    phases: watch::Receiver<Phase>,
    intake: Intake,
    workers: Workers,
}

/// The webhook's routes and the admin port's.
pub fn routers(
    reviewer: Reviewer,
    validator: Validator,
    readiness: Readiness,
    phases: watch::Receiver<Phase>,
) -> std::io::Result<(Router, Router)> {
    let app =
        Arc::new(App { reviewer, validator, readiness, phases, intake: Intake::new(), workers: Workers::start()? });
    let webhook = Router::new().route("/mutate", post(mutate)).route("/validate", post(validate));
    let admin =
        Router::new().route("/healthz", get("ok\n")).route("/readyz", get(ready)).route("/metrics", get(metrics));
    let unknown = |routes| move || async move { (StatusCode::NOT_FOUND, routes) };
    Ok((
        webhook.fallback(unknown("the routes here are POST /mutate and POST /validate\n")).with_state(app.clone()),
        admin.fallback(unknown("the routes here are GET /healthz, /readyz and /metrics\n")).with_state(app),
    ))
}

async fn mutate(State(app): State<Arc<App>>, request: Request) -> Response {
    let deadline = Deadline::of(request.uri());
    let answer = app.review(request.into_body(), deadline).await;
    app.reviewer.metrics.time_review(deadline.arrival.elapsed());
    // Under load, the answers of one turn then leave together, and wake the API server once.
    tokio::task::yield_now().await;
    app.respond(answer)
}

async fn validate(State(app): State<Arc<App>>, request: Request) -> Response {
    let deadline = Deadline::of(request.uri());
    let answer = async {
        let body = app.intake.receive(request.into_body(), deadline).await?;
        let shared = app.clone();
        app.workers.scripts().run(deadline, move || shared.validator.validate(&body.bytes)).await?
    };
    app.respond(answer.await)
}

async fn ready(State(app): State<Arc<App>>) -> (StatusCode, String) {
    match app.check_ready() {
        Ok(()) => (StatusCode::OK, "ok\n".into()),
        Err(why) => (StatusCode::SERVICE_UNAVAILABLE, why + "\n"),
    }
}

async fn metrics(State(app): State<Arc<App>>) -> Response {
    app.reviewer.metrics.ready.set(app.check_ready().is_ok().into());
    app.reviewer.metrics.set_holds(app.reviewer.holds.count_in_force(jiff::Timestamp::now()));
    let reports = app.reviewer.reports.as_ref().map(|ledger| ledger.reports()).unwrap_or_default();
    match app.reviewer.metrics.render(&Vec::from_iter(reports.iter().filter_map(|report| report.for_gauges()))) {
        Ok(text) => ([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], text).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}

impl App {
    fn check_ready(&self) -> Result<(), String> {
        if *self.phases.borrow() > Phase::Serving { Err("shutting down".into()) } else { self.readiness.check() }
    }

    async fn review(self: &Arc<Self>, body: Body, deadline: Deadline) -> Result<Vec<u8>, Refusal> {
        let body = self.intake.receive(body, deadline).await?;
        self.readiness.check().map_err(Refusal::NotReady)?;
        let attempt = |verdict: Option<Arc<Verdict>>| {
            let app = self.clone();
            move |bytes: &[u8], allowed| app.reviewer.mutate(bytes, allowed, verdict.as_deref())
        };
        let (body, question) = match self.workers.review(body, deadline, attempt(None)).await? {
            (_, Reviewed::Answer(answer)) => return Ok(answer),
            (body, Reviewed::Ask(question)) => (body, question),
        };
        let Some(checker) = &self.reviewer.checker else { return Err(Refusal::Crashed) };
        let verdict = Arc::new(checker.ask(*question, deadline).await);
        match self.workers.review(body, deadline.rest(), attempt(Some(verdict))).await? {
            (_, Reviewed::Answer(answer)) => Ok(answer),
            (_, Reviewed::Ask(_)) => Err(Refusal::Crashed),
        }
    }

    fn respond(&self, answer: Result<Vec<u8>, Refusal>) -> Response {
        let refusal = match answer {
            Ok(body) => {
                return ([(header::CONTENT_TYPE, HeaderValue::from_static("application/json"))], Body::from(body))
                    .into_response();
            }
            Err(refusal) => refusal,
        };
        self.reviewer.metrics.count_refusal(refusal.status().as_str());
        let mut response = (refusal.status(), format!("{refusal}\n")).into_response();
        if matches!(refusal, Refusal::Busy | Refusal::NotReady(_)) {
            response.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from_static("1"));
        }
        response
    }
}
