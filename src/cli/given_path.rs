//! A path on the command line, which chooses among an object's differences.

use crate::drift::differences::Difference;
use crate::object::{Object, Path, PathError};

#[derive(Clone)]
pub struct GivenPath {
    pub text: String,
    path: Path,
}

impl GivenPath {
    pub fn parse(text: &str) -> Result<Self, PathError> {
        Ok(Self { text: text.to_owned(), path: Path::parse(text)? })
    }

    pub fn selects<'a>(&self, difference: &Difference<'a>, object: &Object<'a>) -> bool {
        difference.is_under(&self.path, object)
    }
}
