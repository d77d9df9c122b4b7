//! The flags that say which cluster a command reads.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use tokio::sync::OnceCell;

use super::terminal::for_a_shell;
use crate::cluster::client;

/// How to reach a cluster, as with kubectl.
#[derive(Args)]
#[command(next_help_heading = "Cluster")]
pub struct ClusterOptions {
    /// The kubeconfig file, if not the one that kubectl would use
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context, if not its current one
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// So that a login plugin runs once.
    #[arg(skip)]
    loaded: OnceCell<kube::Config>,
}

impl ClusterOptions {
    /// Whether the user has pointed at a cluster, and does not merely have a kubeconfig.
    pub fn is_named(&self) -> bool {
        self.kubeconfig.is_some() || self.context.is_some()
    }

    /// As they were given, fit for a shell, and each with a space before it.
    pub fn flags(&self) -> String {
        let given = [
            ("kubeconfig", self.kubeconfig.as_ref().map(|file| file.display().to_string())),
            ("context", self.context.clone()),
        ];
        given.into_iter().filter_map(|(flag, value)| Some(format!(" --{flag} {}", for_a_shell(&value?)))).collect()
    }

    pub async fn config(&self) -> Result<kube::Config> {
        self.loaded
            .get_or_try_init(|| client::user_config(self.kubeconfig.as_deref(), self.context.clone()))
            .await
            .cloned()
    }

    pub async fn connect(&self) -> Result<kube::Client> {
        client::connect(self.config().await?)
    }
}
