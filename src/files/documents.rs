//! YAML and JSON files as people save them: any line ending, a BOM, UTF-16, many documents, Lists.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::{fs, io};

use anyhow::{Context, Result, anyhow, bail};
use serde_json::Value;

use super::yaml;

const MAX_FILE_BYTES: u64 = 64 << 20;
/// Also ends a loop of symbolic links.
const MAX_FOLDER_DEPTH: usize = 8;

/// A file's name and text.
#[derive(Clone, PartialEq)]
pub struct Source {
    pub name: String,
    pub text: String,
}

pub struct Document {
    pub value: Value,
    /// In YAML, the first line that repeats a key of its map. As with kubectl, the last value counts.
    repeated_key_line: Option<usize>,
    source: Rc<Source>,
    /// Which of the file's documents it is, or is in.
    number: usize,
    /// Its place in any List, such as `items`, `2`.
    route: Vec<String>,
}

impl Source {
    /// Reads a file, or standard input for `-`.
    pub fn read(path: &Path) -> Result<Self> {
        let is_stdin = path == Path::new("-");
        let name = if is_stdin { "standard input".to_owned() } else { path.display().to_string() };
        let text = if is_stdin {
            read_text(io::stdin())
        } else {
            fs::File::open(path).map_err(Into::into).and_then(read_text)
        };
        Ok(Self { text: text.with_context(|| format!("cannot read {name}"))?, name })
    }

    /// Reads the given files, and the YAML and JSON files under the given folders.
    pub fn read_all(paths: &[PathBuf]) -> Result<Vec<Self>> {
        let mut files = Vec::new();
        for path in paths {
            if path.is_dir() { list_folder(path, 0, &mut files)? } else { files.push(path.clone()) }
        }
        files.iter().map(|file| Self::read(file)).collect()
    }

    pub fn documents_of(sources: impl IntoIterator<Item = Self>) -> Result<Vec<Document>> {
        let by_file: Vec<_> = sources.into_iter().map(Self::documents).collect::<Result<_>>()?;
        Ok(by_file.into_iter().flatten().collect())
    }

    pub fn documents(self) -> Result<Vec<Document>> {
        let mut documents = Vec::new();
        for document in Rc::new(self).parse()? {
            document.unpack_into(&mut documents);
        }
        Ok(documents)
    }

    /// Whether it holds nothing but white space, comments and `---`. An empty List is more than that.
    pub fn is_blank(&self) -> bool {
        yaml::read(&self.text).is_ok_and(|documents| documents.iter().all(|one| one.root.to_json().is_null()))
    }

    /// The documents as they stand in the file, Lists and empty ones included.
    fn parse(self: Rc<Self>) -> Result<Vec<Document>> {
        let document = |number, value, repeated_key_line| Document {
            value,
            repeated_key_line,
            source: self.clone(),
            number,
            route: Vec::new(),
        };
        // JSON is nearly YAML, but only JSON may hold one value after another.
        let json: Result<Vec<Value>, _> = serde_json::Deserializer::from_str(&self.text).into_iter().collect();
        if let Ok(values) = json {
            return Ok(values.into_iter().enumerate().map(|(number, value)| document(number, value, None)).collect());
        }
        let trees = yaml::read(&self.text).map_err(|error| self.syntax_error(&error))?;
        let numbered = trees.into_iter().enumerate();
        Ok(numbered.map(|(number, tree)| document(number, tree.root.to_json(), tree.repeated_key_line)).collect())
    }

    fn syntax_error(&self, error: &yaml::Error) -> anyhow::Error {
        // The parser takes one for part of a word, and so may stumble only on the next line.
        let mut last_two_lines = self.text.lines().take(error.line).skip(error.line.saturating_sub(2));
        if last_two_lines.any(|line| line.contains('\u{a0}')) {
            return self
                .malformed(error.line, &format!("{}; look for a no-break space here or just above", error.cause));
        }
        self.malformed(error.line, &error.cause)
    }

    fn malformed(&self, line: usize, cause: &str) -> anyhow::Error {
        anyhow!("{}:{line}: neither YAML nor JSON: {cause}", self.name)
    }
}

fn read_text(input: impl Read) -> Result<String> {
    let mut bytes = Vec::new();
    if input.take(MAX_FILE_BYTES).read_to_end(&mut bytes)? as u64 == MAX_FILE_BYTES {
        bail!("it is larger than {} MiB", MAX_FILE_BYTES >> 20);
    }
    // A byte-order mark switches this to UTF-16, as Windows PowerShell writes it.
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed {
        bail!("it is neither UTF-8 nor UTF-16 text");
    }
    // Files that were joined keep the byte-order marks that began them.
    Ok(text.trim_start_matches('\u{feff}').replace("\n\u{feff}", "\n"))
}

fn list_folder(folder: &Path, depth: usize, files: &mut Vec<PathBuf>) -> Result<()> {
    let list = || fs::read_dir(folder)?.map(|entry| entry.map(|entry| entry.path())).collect::<io::Result<Vec<_>>>();
    let mut paths = list().with_context(|| format!("cannot read {}", folder.display()))?;
    paths.sort();
    for path in paths {
        // A mounted ConfigMap keeps a second copy of its files in hidden folders.
        if path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".")) {
            continue;
        }
        let extension = path.extension().unwrap_or_default();
        if path.is_dir() && depth < MAX_FOLDER_DEPTH {
            list_folder(&path, depth + 1, files)?;
        } else if ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known)) {
            files.push(path);
        }
    }
    Ok(())
}

impl Document {
    /// Adds the document itself or, if it is an array or a List, its items.
    fn unpack_into(mut self, documents: &mut Vec<Self>) {
        let is_list = self.value.get("kind").and_then(Value::as_str).is_some_and(|kind| kind.ends_with("List"));
        if is_list && let Some(items @ (Value::Array(_) | Value::Null)) = self.value.get_mut("items") {
            self.value = items.take();
            self.route.push("items".into());
        }
        match self.value {
            Value::Null => {}
            Value::Array(items) => {
                for (index, value) in items.into_iter().enumerate() {
                    let route = [&self.route[..], &[index.to_string()]].concat();
                    Self { value, route, source: self.source.clone(), ..self }.unpack_into(documents);
                }
            }
            _ => documents.push(self),
        }
    }

    /// For documents in which a second `rules` must not silently replace the first.
    pub fn refuse_repeated_keys(&self) -> Result<()> {
        match self.repeated_key_line {
            Some(line) => Err(self.source.malformed(line, "this key is already in its map")),
            None => Ok(()),
        }
    }

    /// `FILE:LINE` of a field such as `spec.rules[0].path`, or of the nearest thing around it.
    pub fn locate(&self, field: &str) -> String {
        format!("{}:{}", self.source.name, self.line_of(field).unwrap_or(1))
    }

    fn line_of(&self, field: &str) -> Option<usize> {
        let trees = yaml::read(&self.source.text).ok()?;
        let mut node = &trees.get(self.number)?.root;
        let field_steps = field.split(['.', '[', ']']).filter(|step| !step.is_empty());
        for step in self.route.iter().map(String::as_str).chain(field_steps) {
            let Some(child) = node.child(step) else { break };
            node = child;
        }
        Some(node.line)
    }
}
