//! Starts and drives Chromium.
