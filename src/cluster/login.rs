//! Runs a kubeconfig's login plugin, once for a whole command. kube would run it three times for each client.

use std::io::{ErrorKind, IsTerminal};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::*;
use kube::config::{AuthInfo, ExecInteractiveMode};
use serde::Deserialize;
use serde_json::json;

#[derive(Deserialize)]
struct Credential {
    status: Issued,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Issued {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
}

/// Puts the plugin's credentials in its place.
pub fn log_in(user: &mut AuthInfo) -> Result<()> {
    let Some(plugin) = user.exec.take().filter(|_| user.token.is_none() && user.token_file.is_none()) else {
        return Ok(());
    };
    let program = plugin.command.context("the kubeconfig's login plugin has no command")?;
    let interactive = plugin.interactive_mode != Some(ExecInteractiveMode::Never) && std::io::stdin().is_terminal();
    let mut spec = json!({"interactive": interactive});
    if let Some((fields, cluster)) = spec.as_object_mut().zip(plugin.cluster.filter(|_| plugin.provide_cluster_info)) {
        fields.insert("cluster".into(), serde_json::to_value(cluster)?);
    }
    let info = json!({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec});
    let variables = plugin.env.iter().flatten().filter_map(|variable| variable.get("name").zip(variable.get("value")));
    let output = Command::new(&program)
        .args(plugin.args.iter().flatten())
        .envs(variables)
        .env("KUBERNETES_EXEC_INFO", info.to_string())
        .stdin(if interactive { Stdio::inherit() } else { Stdio::null() })
        .stderr(Stdio::inherit())
        .output();
    let output = match output {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            let hint = plugin.install_hint.map(|hint| format!("\n{}", hint.trim())).unwrap_or_default();
            bail!("the kubeconfig's login plugin {program} is not installed{hint}")
        }
        output => output.with_context(|| format!("cannot run the kubeconfig's login plugin {program}"))?,
    };
    ensure!(output.status.success(), "the kubeconfig's login plugin {program} failed ({})", output.status);
    // The parser's message could quote a token.
    let Ok(Credential { status }) = serde_json::from_slice(&output.stdout) else {
        bail!("the kubeconfig's login plugin {program} printed no ExecCredential")
    };
    user.token = status.token.map(Into::into);
    if let Some((certificate, key)) = status.client_certificate_data.zip(status.client_key_data) {
        user.client_certificate_data = Some(BASE64_STANDARD.encode(certificate));
        user.client_key_data = Some(BASE64_STANDARD.encode(key).into());
    }
    Ok(())
}
