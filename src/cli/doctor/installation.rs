//! Follows the registration to the Service, the Deployment and the flags that it runs with.

use anyhow::Result;
use clap::Parser;
use serde_json::Value;

use super::{Finding, failure, note};
use crate::cli::serve::{Mode, Serve};
use crate::cluster::{Cluster, Resource};
use crate::untyped::{items, text};

const SERVICES: Resource = Resource { api_version: "v1", plural: "services" };
const DEPLOYMENTS: Resource = Resource { api_version: "apps/v1", plural: "deployments" };
const ENDPOINTS: Resource = Resource { api_version: "discovery.k8s.io/v1", plural: "endpointslices" };
const SERVICE: &str = "/webhooks/0/clientConfig/service";

pub struct Installation {
    pub cluster: Cluster,
    pub configuration: Value,
    /// The Service's namespace and name. Both are empty for a webhook that is registered by URL.
    pub namespace: String,
    pub service: String,
    has_service: bool,
    /// The spec of the Deployment's pods, or null.
    pod: Value,
    /// `None` if there is no such Deployment, or if its flags are not this version's.
    pub flags: Option<Serve>,
}

impl Installation {
    pub async fn find(cluster: Cluster, configuration: Value) -> Result<Self> {
        let [namespace, service] =
            ["namespace", "name"].map(|field| text(&configuration, &format!("{SERVICE}/{field}")).to_owned());
        let found = if service.is_empty() { None } else { cluster.get(&SERVICES.one(&namespace, &service)).await? };
        let mut pod = Value::Null;
        if let Some(selector) = found.as_ref().and_then(|service| service.pointer("/spec/selector")?.as_object()) {
            let deployments = cluster.list(DEPLOYMENTS, &namespace, "").await?;
            let is_selected = |template: &&Value| {
                selector.iter().all(|(key, value)| {
                    template.pointer("/metadata/labels").and_then(|labels| labels.get(key)) == Some(value)
                })
            };
            let template =
                deployments.iter().filter_map(|deployment| deployment.pointer("/spec/template")).find(is_selected);
            pod = template.and_then(|template| template.get("spec")).cloned().unwrap_or_default();
        }
        // The first argument, `serve`, stands where the program's name would.
        let arguments = items(&pod, "/containers/0/args").iter().filter_map(Value::as_str);
        let arguments = arguments.map(|argument| argument.replace("[$(POD_IP)]", "127.0.0.1").replace("$$", "$"));
        let flags = Serve::try_parse_from(arguments).ok().filter(|_| !pod.is_null());
        Ok(Self { cluster, configuration, namespace, service, has_service: found.is_some(), pod, flags })
    }

    /// A field of the pod's volume with this name.
    pub fn volume(&self, name: &str, pointer: &str) -> Option<&str> {
        let volume = items(&self.pod, "/volumes").iter().find(|volume| text(volume, "/name") == name);
        volume?.pointer(pointer)?.as_str()
    }

    pub fn check_registration(&self) -> Vec<Finding> {
        let rules = items(&self.configuration, "/webhooks/0/rules").iter();
        let updates = rules.filter(|rule| {
            items(rule, "/operations").iter().any(|operation| operation == "UPDATE" || operation == "*")
        });
        let resources: Vec<_> = updates.flat_map(|rule| items(rule, "/resources")).filter_map(Value::as_str).collect();
        if resources.is_empty() {
            return vec![failure("the webhook is sent no updates", "Run helm upgrade to restore the configuration.")];
        }
        let mut findings = vec![Finding::Ok(format!("the webhook is sent updates of {}", resources.join(", ")))];
        if self.flags.as_ref().is_some_and(|flags| flags.mode == Mode::Audit) {
            findings.push(note(
                "audit mode: nothing is kept",
                "Set the chart value mode=enforce when the reports look right.",
            ));
        } else if text(&self.configuration, "/webhooks/0/failurePolicy") == "Ignore" {
            findings.push(note(
                "a sync during an outage loses local values",
                "Set the chart value webhook.failurePolicy=Fail.",
            ));
        }
        findings
    }

    pub async fn check_endpoints(&self) -> Result<Vec<Finding>> {
        let Self { namespace, service, .. } = self;
        if service.is_empty() {
            return Ok(vec![note("not checked: the webhook is registered by URL", "")]);
        }
        if !self.has_service {
            return Ok(vec![failure(
                format!("there is no Service {namespace}/{service}"),
                "Run helm upgrade to restore it.",
            )]);
        }
        let slices = self.cluster.list(ENDPOINTS, namespace, &format!("kubernetes.io/service-name={service}")).await?;
        let ready = |slice| {
            items(slice, "/endpoints")
                .iter()
                .filter(|one| one.pointer("/conditions/ready") != Some(&false.into()))
                .count()
        };
        // A dual-stack Service lists each pod once for each family.
        let in_family =
            |family| slices.iter().filter(|slice| text(slice, "/addressType") == family).map(ready).sum::<usize>();
        let look = format!("Look at the pods and their logs: kubectl -n {namespace} describe pods");
        Ok(vec![match in_family("IPv4").max(in_family("IPv6")) {
            0 => failure(format!("no replica is ready behind the Service {namespace}/{service}"), look),
            1 => note("only one replica is ready, so its restart holds up syncers", look),
            count => Finding::Ok(format!("{count} replicas are ready")),
        }])
    }
}
