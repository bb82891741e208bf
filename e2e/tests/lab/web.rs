//! The web agent, in real Chromium.
