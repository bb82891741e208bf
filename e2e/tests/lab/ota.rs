//! OTA tests, against real update clients.
