//! `kube-retain test`: runs case files in the layout of Karmada's interpreter tests.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use clap::Args;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::options::RuleOptions;
use super::terminal::{
    BAD, BOLD, DIM, DiffLines, GOOD, NOTE, no_policy_for, note_if_never_sent, plain, write_difference,
};
use crate::files::documents::{Document, Source};
use crate::object::{FieldPath, Json, Object};
use crate::policy;
use crate::retain::evidence::Context;
use crate::retain::ownership::Facts;
use crate::retain::review::outcome::Outcome;
use crate::retain::review::sync::{SyncOptions, review_sync};
use crate::retain::rule::RuleId;
use crate::retain::rule::policy::Policies;
use crate::retain::rule::settings::Settings;
use crate::retain::write;
use crate::retain::write::marks::BASELINE;
use crate::retain::write::syncers::Syncers;

/// In an expected object, any value or none will do here.
const ANYTHING: &str = "{{EXCLUDE}}";

#[derive(Args)]
pub struct Test {
    /// Files or folders of cases. Without --policy, the policies among them are the ones tested
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    rules: RuleOptions,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Case {
    name: String,
    desired_obj: Map<String, Value>,
    observed_obj: Map<String, Value>,
    /// The hub's earlier manifest, which gives the baseline.
    previous_obj: Option<Map<String, Value>>,
    output: Expected,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Expected {
    Retained(Map<String, Value>),
    /// Part of the denial's text.
    Denied(String),
}

impl Test {
    /// Whether all cases hold.
    pub fn run(self, out: &mut impl Write) -> Result<bool> {
        super::logging::show_what_scripts_print();
        let documents = Source::documents_of(Source::read_all(&self.paths)?)?;
        let (policies, mut documents): (Vec<_>, Vec<_>) =
            documents.into_iter().partition(|document| policy::is_policy(&document.value));
        let policies =
            if self.rules.policy.is_empty() { policy::files::load(policies)? } else { self.rules.load_policies()? };
        policies.iter().for_each(|policy| note_if_never_sent(policy));
        let policies = Policies::new(policies);
        let settings = self.rules.settings_for_showing();

        documents.retain(is_about_retention);
        let cases: Vec<_> = documents.iter().map(read_case).collect::<Result<_>>()?;
        ensure!(!cases.is_empty(), "found no test case: a case has name, desiredObj, observedObj and output.retained");

        let mut failed = 0;
        for (case, document) in cases.iter().zip(&documents) {
            let name = plain(&case.name);
            match case.run(&settings, &policies)? {
                CaseResult::Holds => writeln!(out, "{GOOD}ok{GOOD:#}    {name}")?,
                CaseResult::Fails(why) => {
                    failed += 1;
                    writeln!(out, "{BAD}FAIL{BAD:#}  {name} {DIM}({}){DIM:#}", plain(&document.locate("name")))?;
                    write!(out, "{why}")?;
                }
            }
        }
        writeln!(out, "\n{} passed, {failed} failed", cases.len() - failed)?;
        Ok(failed == 0)
    }
}

/// A folder of cases may also have manifests, and Karmada keeps the cases of its other operations there.
fn is_about_retention(Document { value, .. }: &Document) -> bool {
    let is_a_manifest = value.get("apiVersion").and(value.get("kind")).is_some() && value.get("output").is_none();
    !is_a_manifest
        && value.get("operation").and_then(Value::as_str).is_none_or(|name| name.eq_ignore_ascii_case("Retain"))
}

fn read_case(document: &Document) -> Result<Case> {
    serde_path_to_error::deserialize(&document.value).map_err(|error| {
        let field = error.path().to_string();
        let at = if field == "." { String::new() } else { format!("{field}: ") };
        anyhow!("{}: not a test case: {at}{}", document.locate(&field), error.inner())
    })
}

enum CaseResult {
    Holds,
    /// With the lines that say why.
    Fails(String),
}

impl Case {
    fn run(&self, settings: &Settings, policies: &Policies) -> Result<CaseResult> {
        let desired = serde_json::to_string(&self.desired_obj)?;
        let observed = serde_json::to_string(&self.observed_obj)?;
        let previous = self.previous_obj.as_ref().map(serde_json::to_string).transpose()?;
        let desired = Object::parse(&desired)?;
        let observed = Object::parse(&observed)?;
        let previous = previous.as_deref().map(Object::parse).transpose()?;

        let write = write::Write::new(&desired, &observed);
        let options = SyncOptions { previous: previous.as_ref(), checked: None };
        let outcome = review_sync(write, Context::new(settings, policies), options);
        let denial = outcome.denial().map(ToString::to_string);
        let expected = match (&self.output, denial) {
            (Expected::Denied(part), Some(denial)) if denial.contains(part) => return Ok(CaseResult::Holds),
            (_, Some(denial)) => {
                return Ok(CaseResult::Fails(format!("  the write is denied by {}\n", plain(&denial))));
            }
            (Expected::Denied(_), None) => return Ok(CaseResult::Fails("  the write is not denied\n".into())),
            (Expected::Retained(object), None) => serde_json::to_string(object)?,
        };

        let mut why = Vec::new();
        write_mismatches(&Object::parse(&expected)?, &outcome.result, &mut why)?;
        if why.is_empty() {
            return Ok(CaseResult::Holds);
        }
        write_hints(&outcome, no_policy_for(&observed, policies), &mut why)?;
        Ok(CaseResult::Fails(String::from_utf8(why)?))
    }
}

fn write_mismatches<'a>(expected: &Object<'a>, actual: &Object<'a>, out: &mut impl Write) -> Result<()> {
    let comparable = |object: &Object<'a>| object.full_body().with_annotation(BASELINE, None);
    let syncers = &Syncers::default();
    for change in Facts::of_write(write::Write::new(expected, actual), syncers).diff(
        &FieldPath::default(),
        Some(&comparable(expected)),
        Some(&comparable(actual)),
    ) {
        let path = &change.path;
        let minus = change.was.as_ref();
        let plus = change.value();
        let is_excluded = minus.and_then(Json::as_str) == Some(ANYTHING);
        let is_same_number = minus.zip(plus).is_some_and(|(expected, actual)| expected.means_the_same_as(actual));
        if change.is_move() {
            writeln!(out, "  {BOLD}{path}{BOLD:#} is at another position in its list")?;
        } else if !is_excluded && !is_same_number {
            writeln!(out, "  {BOLD}{path}{BOLD:#} {DIM}(- expected, + actual){DIM:#}")?;
            write_difference(out, actual.kind(), path, DiffLines { minus, plus })?;
        }
    }
    Ok(())
}

/// Why the policies may have kept less than the case's author expects.
fn write_hints(outcome: &Outcome<'_>, miss: Option<String>, out: &mut impl Write) -> Result<()> {
    if let Some(miss) = miss {
        writeln!(out, "  {DIM}{miss}{DIM:#}")?;
    }
    for failure in &outcome.failures {
        writeln!(out, "  {NOTE}skipped{NOTE:#} {}", plain(&failure.to_string()))?;
    }
    for landed in outcome.landed.iter().filter(|landed| matches!(landed.rule, RuleId::Policy(_))) {
        writeln!(out, "  {DIM}{landed}{DIM:#}")?;
    }
    Ok(())
}
