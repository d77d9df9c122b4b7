//! The `admission.k8s.io/v1` envelope, borrowed from the request's body.

use std::collections::BTreeMap;

use base64::prelude::*;
use serde::{Deserialize, Serialize};

use crate::retain::builtin::Autoscaler;
use crate::retain::{Change, Object, Syncers, Text, Write, Writer};

const API_VERSION: &str = "admission.k8s.io/v1";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an object with a request")]
struct Review<'a> {
    api_version: Option<String>,
    #[serde(borrow)]
    request: Request<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an admission request")]
pub struct Request<'a> {
    #[serde(borrow)]
    uid: Text<'a>,
    #[serde(borrow)]
    operation: Text<'a>,
    sub_resource: Option<String>,
    #[serde(borrow, default)]
    user_info: UserInfo<'a>,
    #[serde(borrow)]
    pub object: Option<Object<'a>>,
    #[serde(borrow)]
    pub old_object: Option<Object<'a>>,
    dry_run: Option<bool>,
    options: Option<Options>,
}

#[derive(Default, Deserialize)]
struct UserInfo<'a> {
    #[serde(borrow, default)]
    username: Text<'a>,
    groups: Option<Vec<Text<'a>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Options {
    field_manager: Option<String>,
}

impl<'a> Request<'a> {
    pub fn decode(body: &'a [u8]) -> Result<Self, String> {
        let text = str::from_utf8(body).map_err(|error| format!("it is not UTF-8: {error}"))?;
        let mut reader = serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}'));
        // Objects have their own bound on depth, and nothing else in here nests.
        reader.disable_recursion_limit();
        let review = Review::deserialize(&mut reader).and_then(|review| reader.end().map(|()| review));
        match review.map_err(|error| error.to_string().chars().take(300).collect::<String>())? {
            Review { api_version: Some(version), request } if version == API_VERSION => Ok(request),
            _ => Err(format!("its apiVersion must be {API_VERSION}")),
        }
    }

    pub fn kind(&self) -> &str {
        self.old_object.as_ref().or(self.object.as_ref()).map_or("", Object::kind)
    }

    pub fn is_dry_run(&self) -> bool {
        self.dry_run == Some(true)
    }

    pub fn writer(&self) -> Writer<'_> {
        let manager = self.options.as_ref().and_then(|options| options.field_manager.as_deref());
        let groups = self.user_info.groups.as_deref().unwrap_or_default();
        Writer { user: &self.user_info.username, groups, manager: manager.filter(|manager| !manager.is_empty()) }
    }

    /// The write to review, or why this request passes untouched.
    pub fn write(
        &self,
        syncers: &Syncers,
        autoscaler_of: impl FnOnce(&Object<'_>) -> Option<Autoscaler>,
    ) -> Result<Write<'_, 'a>, &'static str> {
        match (&self.object, &self.old_object) {
            _ if self.operation != "UPDATE" => Err("it is no UPDATE"),
            _ if self.sub_resource.as_ref().is_some_and(|name| !name.is_empty()) => Err("it is for a subresource"),
            _ if !syncers.include(self.writer()) => Err("the writer is no syncer"),
            (Some(desired), Some(observed)) if desired.body.is_map() && observed.body.is_map() => Ok(Write {
                desired,
                observed,
                field_manager: self.writer().manager,
                autoscaler: autoscaler_of(observed),
            }),
            _ => Err("it lacks one of its objects"),
        }
    }

    pub fn encode(&self, answer: Answer<'_>) -> serde_json::Result<Vec<u8>> {
        let patch = (!answer.patch.is_empty()).then(|| serde_json::to_vec(answer.patch)).transpose()?;
        let response = Response {
            uid: &self.uid,
            allowed: answer.denial.is_none(),
            patch_type: patch.is_some().then_some("JSONPatch"),
            patch: patch.map(|patch| BASE64_STANDARD.encode(patch)),
            status: answer.denial.map(|(code, message)| Status { code, message }),
            warnings: answer.warnings,
            audit_annotations: answer.annotations,
        };
        let mut body = Vec::with_capacity(2048);
        serde_json::to_writer(&mut body, &Reply { api_version: API_VERSION, kind: "AdmissionReview", response })?;
        Ok(body)
    }
}

/// The default allows the write untouched.
#[derive(Default)]
pub struct Answer<'a> {
    pub patch: &'a [Change<'a>],
    /// An HTTP status for the writer, and why.
    pub denial: Option<(u16, String)>,
    pub warnings: Vec<String>,
    pub annotations: BTreeMap<&'static str, String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Reply<'a> {
    api_version: &'static str,
    kind: &'static str,
    response: Response<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Response<'a> {
    uid: &'a str,
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch_type: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Status>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    audit_annotations: BTreeMap<&'static str, String>,
}

#[derive(Serialize)]
struct Status {
    code: u16,
    message: String,
}
