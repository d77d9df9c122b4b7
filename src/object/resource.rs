//! A Kubernetes object of any kind.

use std::collections::BTreeMap;

use base64::prelude::*;

use super::json::{Json, Layout};

pub const ANNOTATIONS: &[&str] = &["metadata", "annotations"];
pub const RESOURCE_VERSION: &[&str] = &["metadata", "resourceVersion"];
pub const MANAGED_FIELDS: &[&str] = &["metadata", "managedFields"];
pub const REPLICAS: &[&str] = &["spec", "replicas"];

/// All annotations of an object or a pod together, keys included. Source: `TotalAnnotationSizeLimitB`.
pub const MAX_ANNOTATION_BYTES: usize = 256 << 10;

/// Metadata that the API server fills in or overwrites after admission. Source: `rest.BeforeUpdate`.
pub const SET_BY_THE_SERVER: &[&str] = &[
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "managedFields",
];

#[derive(Clone, Debug)]
pub struct Object<'a> {
    /// All but `metadata.managedFields`, which no rule or script sees.
    pub body: Json<'a>,
    pub managed_fields: Option<Json<'a>>,
}

impl<'a> Object<'a> {
    /// `status` and each manager's fields are over half of an object's text, and most reviews never look at them.
    pub const LAYOUT: Layout = Layout::Fields(&[
        ("status", &Layout::Text),
        (
            "metadata",
            &Layout::Fields(&[("managedFields", &Layout::Each(&Layout::Fields(&[("fieldsV1", &Layout::Text)])))]),
        ),
    ]);

    pub fn parse(text: &'a str) -> serde_json::Result<Self> {
        Json::parse_with(text, &Self::LAYOUT).map(|whole| Self::new(&whole))
    }

    pub fn new(whole: &Json<'a>) -> Self {
        Self { managed_fields: whole.at(MANAGED_FIELDS).cloned(), body: whole.with(MANAGED_FIELDS, None) }
    }

    /// What is stored before a creation.
    pub fn nothing() -> Self {
        Self { body: Json::Null, managed_fields: None }
    }

    pub fn is_nothing(&self) -> bool {
        self.body == Json::Null
    }

    /// Whether a client or the API server made it from the stored object. A manifest has no uid and no creation
    /// time. The time alone would not tell: Flux applies `creationTimestamp: null`, which clears it in the write.
    pub fn is_derived_from_the_stored(&self) -> bool {
        !self.metadata("uid").is_empty() || !self.metadata("creationTimestamp").is_empty()
    }

    pub fn is_secret(&self) -> bool {
        self.kind() == "Secret"
    }

    /// The manifest as admission sees it: the API server has moved a Secret's `stringData` into `data` by then.
    pub fn with_string_data_moved(self) -> Self {
        let texts = self.body.entries_at(&["stringData"]);
        if !self.is_secret() || texts.is_empty() {
            return self;
        }
        let encoded = |text: &Json<'a>| Json::String(BASE64_STANDARD.encode(text.as_str().unwrap_or_default()).into());
        let data = self.body.get("data").unwrap_or(&Json::Null);
        let data = data.with_all(texts.iter().map(|(key, text)| (key.clone(), encoded(text))));
        Self { body: self.body.with(&["data"], Some(data)).with(&["stringData"], None), ..self }
    }

    /// The object in one piece again.
    pub fn whole(&self) -> Json<'a> {
        self.body.with(MANAGED_FIELDS, self.managed_fields.clone())
    }

    /// The body with its `status` read too. No built-in rule needs that.
    pub fn full_body(&self) -> Json<'a> {
        self.body.with(&["status"], self.body.get("status").map(Json::expanded))
    }

    /// Likewise with each manager's fields.
    pub fn full_managed_fields(&self) -> Option<Json<'a>> {
        let entries = self.managed_fields.as_ref()?.items().iter();
        Some(Json::List(
            entries.map(|entry| entry.with(&["fieldsV1"], entry.get("fieldsV1").map(Json::expanded))).collect(),
        ))
    }

    pub fn managed_entries(&self) -> &[Json<'a>] {
        self.managed_fields.as_ref().map_or(&[], Json::items)
    }

    pub fn managers(&self) -> impl Iterator<Item = &str> {
        self.managed_entries().iter().filter_map(|entry| entry.str_at(&["manager"]))
    }

    pub fn api_version(&self) -> &str {
        self.body.str_at(&["apiVersion"]).unwrap_or_default()
    }

    pub fn kind(&self) -> &str {
        self.body.str_at(&["kind"]).unwrap_or_default()
    }

    /// A text field of `metadata`; empty where there is none.
    pub fn metadata(&self, field: &str) -> &str {
        self.body.str_at(&["metadata", field]).unwrap_or_default()
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.body.str_at(&["metadata", "labels", key])
    }

    pub fn labels(&self) -> BTreeMap<String, String> {
        let labels = self.body.entries_at(&["metadata", "labels"]).iter();
        labels.filter_map(|(key, value)| Some((key.to_string(), value.as_str()?.to_owned()))).collect()
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.body.str_at(&["metadata", "annotations", key])
    }
}

/// As the API server counts a map of annotations.
pub fn annotation_bytes(annotations: &Json<'_>) -> usize {
    annotations.entries().iter().map(|(key, value)| key.len() + value.as_str().map_or(0, str::len)).sum()
}

/// The group in an `apiVersion`. That of `v1` is empty.
pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _version)| group)
}
