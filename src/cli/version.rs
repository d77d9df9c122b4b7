//! `kube-retain version`: this program's, and with a cluster the installed image.

use std::io::Write;

use anyhow::Result;
use clap::Args;

use super::connection::ClusterOptions;
use super::installation::{Installation, InstallationOptions};
use super::terminal::plain;

#[derive(Args)]
pub struct Version {
    #[command(flatten)]
    cluster: ClusterOptions,
    #[command(flatten)]
    installation: InstallationOptions,
}

impl Version {
    pub async fn run(self, out: &mut impl Write) -> Result<()> {
        writeln!(out, "kube-retain {}", env!("CARGO_PKG_VERSION"))?;
        if self.cluster.is_named() {
            let installation = Installation::find(&self.cluster.connect().await?, &self.installation).await?;
            let image = installation.as_ref().and_then(Installation::image).unwrap_or("none was found");
            writeln!(out, "installed image: {}", plain(image))?;
        }
        Ok(())
    }
}
