pub mod retain;
