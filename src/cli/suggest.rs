//! `kube-retain suggest`: policies for the local changes that were overwritten, or that differ with no rule.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufWriter, Write};

use anyhow::Result;
use clap::Args;
use jiff::Timestamp;
use serde_json::json;

use super::status::row::Row;
use super::survey::{Compared, SurveyOptions, write_unreached};
use super::terminal::{counted, note, plain, roughly, yaml};
use super::values::as_resource_name;
use crate::drift::suggestion::{Suggestion, suggestion};
use crate::object::Fingerprint;
use crate::retain::rule::keep::Keep;
use crate::telemetry::report::{object_name, one_line};

/// For each rule. The rest are counted.
const MAX_EVIDENCE: usize = 3;
const MAX_COMMENT: usize = 400;

#[derive(Args)]
pub struct Suggest {
    #[command(flatten)]
    survey: SurveyOptions,
}

/// One field of one object that calls for a rule.
struct Evidence {
    api_version: String,
    kind: String,
    /// Empty for an object that is in none.
    namespace: String,
    path: String,
    suggestion: Suggestion,
    /// As in `member1: Deployment shop/web`.
    object: String,
    /// As in `overwritten 2 times, last 5m ago, set by alice`.
    what_happened: String,
}

impl Suggest {
    /// Whether every member was read.
    pub async fn run(self, out: &mut impl Write) -> Result<bool> {
        let now = Timestamp::now();
        let report = self.survey.run(&|compared| evidence_in(&compared, now)).await?;
        write_unreached(&report.unreached, &mut anstream::stderr())?;
        let mut by_kind = BTreeMap::<_, Vec<_>>::new();
        report.items().for_each(|one| by_kind.entry((&one.kind, &one.api_version)).or_default().push(one));
        if by_kind.is_empty() {
            note("there is nothing to suggest: no local change was overwritten, or differs with no rule");
        }
        let mut out = BufWriter::new(out);
        for (number, ((kind, api_version), evidence)) in by_kind.iter().enumerate() {
            write!(out, "{}", if number == 0 { "" } else { "---\n" })?;
            write_policy(api_version, kind, evidence, &mut out)?;
        }
        out.flush()?;
        Ok(report.unreached.is_empty())
    }
}

fn evidence_in(compared: &Compared<'_, '_, '_>, now: Timestamp) -> Vec<Evidence> {
    let &Compared { cluster, stored, report, local, .. } = compared;
    let set_by = |author: Option<&str>| author.map(|author| format!(", set by {author}")).unwrap_or_default();
    let ago = |time| roughly(now.duration_since(time));
    let mut fields = BTreeMap::new();
    for row in local.iter().filter(|one| one.rule.is_none()).map(|one| Row::new(compared, one)) {
        let age = row.since().map(|since| format!(" for {}", ago(since))).unwrap_or_default();
        fields.insert(row.path.clone(), format!("has differed{age}{}", set_by(row.author())));
    }
    for field in report.iter().flat_map(|report| &report.overwritten).filter(|field| field.is_recent(now)) {
        let times = if field.count == 1 { "once".to_owned() } else { format!("{} times", field.count) };
        let text = format!("overwritten {times}, last {} ago{}", ago(field.last.0), set_by(field.user.as_deref()));
        fields.insert(field.path.clone(), text);
    }
    let object = stored.object;
    let evidence = |(path, what_happened): (String, String)| {
        Some(Evidence {
            suggestion: suggestion(stored, &path)?,
            api_version: object.api_version().to_owned(),
            kind: object.kind().to_owned(),
            namespace: object.metadata("namespace").to_owned(),
            object: cluster.map(|cluster| format!("{cluster}: ")).unwrap_or_default() + &object_name(object),
            path,
            what_happened,
        })
    };
    fields.into_iter().filter_map(evidence).collect()
}

/// One YAML document. It has only comments if all of the kind's changes need a person's decision.
fn write_policy(api_version: &str, kind: &str, all: &[&Evidence], out: &mut impl Write) -> Result<()> {
    let (mut rules, mut withheld) = (BTreeMap::<_, (Keep, Vec<_>)>::new(), BTreeMap::<_, Vec<_>>::new());
    let mut namespaces = BTreeSet::new();
    for &one in all {
        match &one.suggestion {
            Suggestion::Rule { path, keep } => {
                rules.entry(path).or_insert((*keep, Vec::new())).1.push(one);
                namespaces.extend(Some(&one.namespace).filter(|namespace| !namespace.is_empty()));
            }
            Suggestion::Withheld(why) => withheld.entry((&one.path, why)).or_default().push(one),
        }
    }
    for ((path, why), evidence) in &withheld {
        write_comment("", &format!("No rule is suggested for {path}, because {why}."), out)?;
        write_evidence("", evidence, out)?;
    }
    if rules.is_empty() {
        return Ok(());
    }

    // A later suggestion leaves out what this one keeps. Under the same name, applying it would replace these rules.
    let content = rules.keys().chain(&namespaces).fold(Fingerprint::EMPTY.then(api_version), |all, one| all.then(one));
    let suffix = String::from_iter(content.to_bytes().iter().rev().take(3).map(|byte| format!("{byte:02x}")));
    let name = format!("suggested-{}-{suffix}", as_resource_name(kind));
    let mut spec = json!({"targets": [{"apiVersion": api_version, "kind": kind}]});
    if !namespaces.is_empty() {
        json_patch::merge(&mut spec, &json!({"namespaces": namespaces}));
    }
    let head = json!({"apiVersion": "kube-retain.dev/v1alpha1", "kind": "RetentionPolicy", "metadata": {"name": name}, "spec": spec});
    writeln!(out, "{}  rules:", yaml(&head)?)?;
    for (path, (keep, evidence)) in &rules {
        write_evidence("  ", evidence, out)?;
        let rule = if *keep == Keep::default() { json!({"path": path}) } else { json!({"path": path, "keep": keep}) };
        yaml(&json!([rule]))?.lines().try_for_each(|line| writeln!(out, "  {line}"))?;
    }
    Ok(())
}

fn write_evidence(indent: &str, all: &[&Evidence], out: &mut impl Write) -> std::io::Result<()> {
    // A rule for `resources` may have several fields of one object as its evidence.
    let objects: Vec<_> = all.chunk_by(|a, b| a.object == b.object).filter_map(<[_]>::first).collect();
    for Evidence { object, what_happened, .. } in objects.iter().take(MAX_EVIDENCE) {
        write_comment(indent, &format!("{object}: {what_happened}"), out)?;
    }
    match objects.len().saturating_sub(MAX_EVIDENCE) {
        0 => Ok(()),
        more => write_comment(indent, &format!("and {}", counted(more, "more object")), out),
    }
}

/// YAML ends a comment at Unicode's line and paragraph separators too, and a user's name or a key may have them.
fn write_comment(indent: &str, text: &str, out: &mut impl Write) -> std::io::Result<()> {
    let text = plain(text).replace(['\u{2028}', '\u{2029}', '\u{feff}', '\u{fffe}', '\u{ffff}'], " ");
    writeln!(out, "{indent}# {}", one_line(&text, MAX_COMMENT))
}
