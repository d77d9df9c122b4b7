mod differences;
mod export;
mod stopped;
