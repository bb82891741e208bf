//! Other tools' results, read through a relay and an agent.

mod gtest;
mod libtest;
mod linux_board;
mod samples;
mod scripts;
