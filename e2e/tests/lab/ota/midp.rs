//! MIDP, against a small installer.
