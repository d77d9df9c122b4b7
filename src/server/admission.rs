//! The `admission.k8s.io/v1` envelope, borrowed from the request's body.

use std::collections::BTreeMap;
use std::io;

use base64::prelude::*;
use serde::{Serialize, Serializer};
use serde_json::ser::Formatter;

use crate::cluster::check::CHECK_MANAGER;
use crate::object::{Json, Layout, Object, Text};
use crate::retain::write::Write;
use crate::retain::write::syncers::{Syncers, Writer, is_a_syncers_record};
use crate::telemetry::metrics::WriterKind;
use crate::telemetry::report;

/// A long line of cause must not push the policy's name out of the writer's log.
const MAX_DENIAL: usize = 1000;
const API_VERSION: &str = "admission.k8s.io/v1";

/// Where a review has its objects, and what of it nobody reads.
static REVIEW: Layout = Layout::Fields(&[(
    "request",
    &Layout::Fields(&[
        ("object", &Object::LAYOUT),
        ("oldObject", &Object::LAYOUT),
        ("kind", &Layout::Text),
        ("resource", &Layout::Text),
        ("requestKind", &Layout::Text),
        ("requestResource", &Layout::Text),
    ]),
)]);

/// What a request means to us.
pub enum RequestKind<'w, 'a> {
    /// A syncer's, of the object itself. Only here are values retained.
    Update(Write<'w, 'a>),
    /// A syncer's.
    Creation(Write<'w, 'a>),
    /// A syncer's, of this object.
    Deletion(&'w Object<'a>),
    LocalUpdate(Write<'w, 'a>),
    /// kube-retain's own dry run of a merge.
    Check(Write<'w, 'a>),
    Other {
        side: WriterKind,
        why: &'static str,
    },
}

pub struct Request<'a> {
    fields: Json<'a>,
    groups: Vec<Text<'a>>,
    pub object: Option<Object<'a>>,
    pub old_object: Option<Object<'a>>,
    nothing: Object<'a>,
}

impl<'a> Request<'a> {
    pub fn decode(body: &'a [u8]) -> Result<Self, String> {
        let text = str::from_utf8(body).map_err(|error| format!("it is not UTF-8: {error}"))?;
        let review = Json::parse_with(text.strip_prefix('\u{feff}').unwrap_or(text), &REVIEW)
            .map_err(|error| error.to_string())?;
        let fields = review.get("request").filter(|request| request.is_map()).ok_or("it has no request")?.clone();
        if review.str_at(&["apiVersion"]) != Some(API_VERSION) {
            return Err(format!("its apiVersion must be {API_VERSION}"));
        }
        if let Some(missing) = ["uid", "operation"].into_iter().find(|field| fields.str_at(&[field]).is_none()) {
            return Err(format!("its request has no {missing}"));
        }
        let [object, old_object] =
            ["object", "oldObject"].map(|side| fields.get(side).filter(|object| object.is_map()).map(Object::new));
        let groups = fields.items_at(&["userInfo", "groups"]).iter();
        let groups = groups.filter_map(|group| if let Json::String(name) = group { Some(name.clone()) } else { None });
        Ok(Self { groups: groups.collect(), fields, object, old_object, nothing: Object::nothing() })
    }

    fn text(&self, keys: &[&str]) -> &str {
        self.fields.str_at(keys).unwrap_or_default()
    }

    pub fn kind(&self) -> &str {
        self.old_object.as_ref().or(self.object.as_ref()).map_or("", Object::kind)
    }

    /// The object's path on the API server, in the version that the review has. `None` if a part would not fit a URL.
    pub fn path_of(&self, object: &Object<'_>) -> Option<String> {
        let resource = self.fields.get("resource")?.expanded();
        let (api_version, namespace) = (object.api_version(), object.metadata("namespace"));
        let root = if api_version.contains('/') { "apis" } else { "api" };
        let scope = if namespace.is_empty() { String::new() } else { format!("/namespaces/{namespace}") };
        let path =
            format!("/{root}/{api_version}{scope}/{}/{}", resource.str_at(&["resource"])?, object.metadata("name"));
        let is_plain = path.chars().all(|c| c.is_ascii_alphanumeric() || "/-._:".contains(c)) && !path.contains("/..");
        is_plain.then_some(path)
    }

    pub fn is_dry_run(&self) -> bool {
        self.fields.get("dryRun") == Some(&Json::Bool(true))
    }

    pub fn writer(&self) -> Writer<'_> {
        let manager = Some(self.text(&["options", "fieldManager"])).filter(|manager| !manager.is_empty());
        Writer { user: self.text(&["userInfo", "username"]), groups: &self.groups, manager }
    }

    pub fn classify(&self, syncers: &Syncers) -> RequestKind<'_, 'a> {
        let writer = self.writer();
        let side = if syncers.include(writer) { WriterKind::Syncer } else { WriterKind::Local };
        let write = |desired, observed| Write {
            field_manager: writer.manager,
            is_dry_run: self.is_dry_run(),
            ..Write::new(desired, observed)
        };
        if !self.text(&["subResource"]).is_empty() {
            return RequestKind::Other { side, why: "it is for a subresource" };
        }
        if self.old_object.as_ref().or(self.object.as_ref()).is_some_and(is_a_syncers_record) {
            return RequestKind::Other { side, why: "it is Helm's own record of a release" };
        }
        match (self.text(&["operation"]), &self.object, &self.old_object) {
            ("UPDATE", Some(desired), Some(observed)) => {
                if self.is_dry_run() && writer.manager == Some(CHECK_MANAGER) {
                    RequestKind::Check(write(desired, observed))
                } else if side == WriterKind::Local || syncers.is_a_person(writer, desired, observed) {
                    RequestKind::LocalUpdate(write(desired, observed))
                } else {
                    RequestKind::Update(write(desired, observed))
                }
            }
            ("UPDATE", ..) => RequestKind::Other { side, why: "it lacks one of its objects" },
            ("CREATE", Some(desired), _) if side == WriterKind::Syncer => {
                RequestKind::Creation(write(desired, &self.nothing))
            }
            ("DELETE", _, Some(observed)) if side == WriterKind::Syncer => RequestKind::Deletion(observed),
            _ => RequestKind::Other { side, why: "it is no UPDATE" },
        }
    }

    pub fn encode(&self, answer: Answer) -> serde_json::Result<Vec<u8>> {
        let response = Response {
            uid: self.text(&["uid"]),
            allowed: answer.denial.is_none(),
            patch_type: answer.patch.is_some().then_some("JSONPatch"),
            patch: answer.patch.map(Bytes),
            status: answer.denial,
            warnings: answer.warnings,
            audit_annotations: answer.annotations,
        };
        let mut body = Vec::with_capacity(2048);
        let reply = Reply { api_version: API_VERSION, kind: "AdmissionReview", response };
        reply.serialize(&mut serde_json::Serializer::with_formatter(&mut body, BytesAsBase64))?;
        Ok(body)
    }
}

/// The default allows the write untouched.
#[derive(Default)]
pub struct Answer {
    /// A JSONPatch as text.
    pub patch: Option<Vec<u8>>,
    pub denial: Option<Denial>,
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
    patch: Option<Bytes>,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Denial>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    audit_annotations: BTreeMap<&'static str, String>,
}

#[derive(Serialize)]
pub struct Denial {
    /// An HTTP status for the writer.
    code: u16,
    message: String,
}

impl Denial {
    pub fn new(code: u16, why: impl std::fmt::Display) -> Self {
        Self { code, message: report::one_line(&why.to_string(), MAX_DENIAL) }
    }
}

struct Bytes(Vec<u8>);

impl Serialize for Bytes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0)
    }
}

/// As Go writes them. Base64 needs no escapes, so this spares a search for them through the whole patch.
struct BytesAsBase64;

impl Formatter for BytesAsBase64 {
    fn write_byte_array<W: io::Write + ?Sized>(&mut self, writer: &mut W, bytes: &[u8]) -> io::Result<()> {
        write!(writer, "\"{}\"", BASE64_STANDARD.encode(bytes))
    }
}
