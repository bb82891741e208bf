//! The real SWUpdate and Mender clients.
