//! What keeps an OTA run from harming devices, or one device from speaking for another.
