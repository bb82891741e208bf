//! End-to-end tests: real processes, a real database, and only what users can reach.

mod dashboard;
mod deployment;
mod formats;
mod smoke;
