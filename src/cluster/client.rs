//! Which cluster to talk to, and as whom.

use std::fmt::Display;
use std::net::IpAddr;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use axum::http::{HeaderValue, header};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};

use super::watch::LONGEST_SILENCE;

pub const FIELD_MANAGER: &str = "kube-retain";
const USER_AGENT: &str = concat!("kube-retain/", env!("CARGO_PKG_VERSION"));
const POD_TOKEN: &str = "/var/run/secrets/kubernetes.io/serviceaccount/token";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// A replica's two pools of connections.
pub struct ServerClients {
    /// For the requests that reviews cause.
    pub reviews: Client,
    /// For watches and the tasks around them. It closes any connection that has gone silent, idle ones too, so a watch
    /// does not move from one dead connection to the next. That can fail a request, and these tasks try again.
    pub watches: Client,
}

/// The cluster of the given file or of this pod, and never by accident the one in `~/.kube/config`.
pub async fn for_server(kubeconfig: Option<&Path>) -> Result<Option<ServerClients>> {
    let is_in_pod = std::env::var_os("KUBERNETES_SERVICE_HOST").is_some() && Path::new(POD_TOKEN).exists();
    let mut config = match kubeconfig {
        Some(_) => config_from(kubeconfig, None).await?,
        None if is_in_pod => Config::incluster()?,
        None => return Ok(None),
    };
    // Every task tries again by itself. kube's own retries would keep a watch waiting for minutes after a 503.
    config.default_retry = false;
    let reviews = connect(config.clone())?;
    config.read_timeout = Some(LONGEST_SILENCE);
    Ok(Some(ServerClients { reviews, watches: connect(config)? }))
}

/// The cluster that kubectl would use, for a command that is soon over.
pub async fn user_config(kubeconfig: Option<&Path>, context: Option<String>) -> Result<Config> {
    let mut config = config_from(kubeconfig, context).await?;
    super::login::log_in(&mut config.auth_info)?;
    Ok(config)
}

async fn config_from(kubeconfig: Option<&Path>, context: Option<String>) -> Result<Config> {
    let file = read(kubeconfig)?;
    let chosen = context.as_ref().or(file.current_context.as_ref());
    let chosen = file.contexts.iter().find(|one| Some(&one.name) == chosen).and_then(|one| one.context.as_ref());
    let cluster = file.clusters.iter().find(|one| chosen.is_some_and(|chosen| chosen.cluster == one.name));
    let own_proxy = cluster.and_then(|one| one.cluster.as_ref()?.proxy_url.clone()).filter(|url| !url.is_empty());
    let options = KubeConfigOptions { context, ..KubeConfigOptions::default() };
    let mut config = Config::from_custom_kubeconfig(file, &options).await.context("cannot use the kubeconfig")?;

    // As in kubectl: a kubeconfig's own proxy is used whatever NO_PROXY says, and HTTPS_PROXY never for loopback.
    let host = config.cluster_url.host().unwrap_or_default().trim_matches(['[', ']']);
    let is_loopback = host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback());
    let proxy = own_proxy.or(config.proxy_url.take().filter(|_| !is_loopback).map(|url| url.to_string()));
    let with_scheme = |url: String| if url.contains("://") { url } else { format!("http://{url}") };
    config.proxy_url = proxy.map(|url| with_scheme(url).parse()).transpose().context("cannot use the proxy's URL")?;
    Ok(config)
}

/// Of the files in `KUBECONFIG`, those that are missing are passed over.
fn read(kubeconfig: Option<&Path>) -> Result<Kubeconfig> {
    let cannot_read =
        |name: &dyn Display, error| anyhow!("cannot read {name}: {}", anyhow::Error::from(error).root_cause());
    let read_file = |file: &Path| Kubeconfig::read_from(file).map_err(|error| cannot_read(&file.display(), error));
    if let Some(file) = kubeconfig {
        return read_file(file);
    }
    let listed = std::env::var_os("KUBECONFIG").unwrap_or_default();
    let files: Vec<_> = std::env::split_paths(&listed).filter(|file| file.exists()).collect();
    if files.is_empty() {
        return Kubeconfig::read().map_err(|error| cannot_read(&"the kubeconfig", error));
    }
    files.iter().try_fold(Kubeconfig::default(), |all, file| {
        all.merge(read_file(file)?).context("cannot merge the kubeconfigs")
    })
}

pub fn connect(mut config: Config) -> Result<Client> {
    config.connect_timeout = Some(CONNECT_TIMEOUT);
    config.headers.push((header::USER_AGENT, HeaderValue::from_static(USER_AGENT)));
    Ok(Client::try_from(config)?)
}
