//! End-to-end tests: real processes, a real database, and only what users can reach.

mod bad_input;
mod benchmarks;
mod commands;
mod dashboard;
mod deployment;
mod fleet;
mod formats;
mod network;
mod ota;
mod outages;
mod partners;
mod prompts;
mod push;
mod results;
mod scripts;
mod smoke;
mod trust;
mod web;
