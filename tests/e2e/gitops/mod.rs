//! Syncers that decide from a dry run whether to write: they never show green while a commit has not landed, and they
//! settle once nothing more should.

mod imitated;
mod real;
