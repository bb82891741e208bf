//! Limits that both ends of a connection must agree on. docs/limits.md lists them for users.

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

/// A JSON request body.
pub const REQUEST_BYTES: usize = 32 * MIB;
/// The size at which an agent cuts a batch of events.
pub const BATCH_BYTES: usize = 512 * KIB;
/// One test's log; the head and the tail are kept.
pub const TEST_LOG_BYTES: usize = 64 * KIB;
/// One unit's live output; the head and the tail are kept.
pub const UNIT_OUTPUT_BYTES: usize = MIB;
/// A command's whole output, kept as an artifact when it outgrows the live output.
pub const FULL_OUTPUT_BYTES: u64 = 64 * MIB as u64;
pub const NAME_BYTES: usize = KIB;
pub const MESSAGE_BYTES: usize = 8 * KIB;
pub const MEASUREMENTS_PER_TEST: usize = 1000;
pub const SAMPLES_PER_MEASUREMENT: usize = 10_000;
/// Of a script, whose result travels in one request.
pub const SAMPLES_PER_TEST: usize = 100_000;
/// All that an OTA pack's folder `steps` holds. It travels in one message.
pub const STEP_FILES_BYTES: u64 = 96 << 10;
pub const TESTS_PER_UNIT: u64 = 5_000_000;
pub const UNITS_PER_PACK: usize = 100_000;
pub const MANIFEST_BYTES: u64 = 32 * MIB as u64;
pub const BUNDLE_BYTES: u64 = 16 << 30;
pub const FILES_PER_BUNDLE: usize = 500_000;
pub const ARTIFACT_BYTES: u64 = 4 << 30;
pub const ARTIFACTS_PER_UNIT: usize = 1000;
pub const PHOTO_BYTES: usize = 16 * MIB;
/// Of an HTML page into which the relay puts a script.
pub const PAGE_BYTES: u64 = 16 * MIB as u64;
pub const MAIL_BYTES: usize = 256 * KIB;
pub const MAIL_PER_JOB: u64 = 1_000_000;
pub const RETRIES: u32 = 20;
/// Shorter secrets cannot be masked without garbling ordinary output.
pub const SHORTEST_SECRET: usize = 4;

/// Cuts `text` to at most `limit` bytes, marking the cut, and replaces NUL, which PostgreSQL cannot store.
pub fn clip(mut text: String, limit: usize) -> String {
    if text.contains('\0') {
        text = text.replace('\0', "\u{fffd}");
    }
    if text.len() > limit {
        text.truncate(text.floor_char_boundary(limit.saturating_sub('…'.len_utf8())));
        text.push('…');
    }
    text
}

#[cfg(test)]
mod tests {
    use super::clip;

    #[test]
    fn clipping_respects_characters_and_is_stable() {
        let clipped = clip("ééééé".into(), 8);
        assert_eq!(clipped, "éé…");
        assert_eq!(clip(clipped.clone(), 8), clipped);
        assert_eq!(clip("a\0b".into(), 8), "a\u{fffd}b");
    }
}
