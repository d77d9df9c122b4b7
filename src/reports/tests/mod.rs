mod edits;
mod users;
