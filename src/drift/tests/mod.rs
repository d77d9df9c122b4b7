mod arrival;
mod differences;
mod export;
mod keepers;
mod stopped;
mod suggestion;
