//! OTA packs.

mod clients;
mod midp;
mod safety;
