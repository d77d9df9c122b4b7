mod edits;
mod history;
