//! Examines a web app: the probe's symptoms, and a look at the screen's pixels.

use std::time::{Duration, Instant};

use relaylab_scenario::*;
use serde::Deserialize;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::{Link, Result, WebApp};

/// A film may open in black, or at a low resolution.
const PICTURE_PATIENCE: Duration = Duration::from_secs(2);
const BLANK_PATIENCE: Duration = Duration::from_millis(300);
const PAUSE: Duration = Duration::from_millis(50);
/// In steps of brightness out of 255.
const NOTICEABLE: u8 = 10;
const DARK: u8 = 24;
/// About one small letter.
const LEAST_CONTENT_SHARE: f64 = 0.0001;

#[derive(Deserialize)]
struct Findings {
    present: Vec<Symptom>,
    may_be_black: bool,
    is_playing: bool,
    load_exception: Option<String>,
}

impl<L: Link> WebApp<L> {
    pub(super) fn examine_health(&mut self) -> Result<Examination> {
        let query = Query { guards: self.guards.clone(), with_clues: true, ..Query::default() };
        let seen = self.sight(&[], false, &query)?;
        if seen.clues.is_busy && (seen.focus.is_none() || seen.clues.is_suspect) {
            self.sight(&[], false, &Query { wait: Wait::Patient, ..query })?;
        }
        let (start, is_new) = (Instant::now(), self.screens_pictured.insert(self.last.observation.screen.clone()));
        let (mut examination, mut was_blank) = (Examination::default(), false);
        loop {
            let Findings { present, may_be_black, is_playing, load_exception } = self.ask("examine")?;
            (examination.symptoms, examination.load_exception) = (present, load_exception);
            let awaits_picture = examination.symptoms.iter().any(|symptom| symptom.kind != FaultKind::InvisibleFocus);
            if is_new || may_be_black || was_blank {
                self.screenshot = None;
                match self.screenshot().ok().and_then(|shot| plain_shade(&shot)) {
                    None => examination.not_checked = vec![FaultKind::BlackScreen],
                    Some(shade) => was_blank = shade.is_some_and(|shade| shade < DARK || !is_playing),
                }
            }
            let patience = if awaits_picture || is_playing { PICTURE_PATIENCE } else { BLANK_PATIENCE };
            if (awaits_picture || was_blank) && start.elapsed() < patience {
                std::thread::sleep(PAUSE);
                continue;
            }
            let kind = if is_playing { FaultKind::SoundWithoutPicture } else { FaultKind::BlackScreen };
            let blank = Symptom { kind, detail: "the whole screen is one colour".into() };
            examination.symptoms.extend((was_blank && !awaits_picture).then_some(blank));
            examination.symptoms.append(&mut self.symptoms);
            return Ok(examination);
        }
    }
}

/// The brightness of a screen that shows nothing, or `Some(None)` for any other. `None` if it cannot be read.
fn plain_shade(shot: &Screenshot) -> Option<Option<u8>> {
    let options = DecoderOptions::default().jpeg_set_out_colorspace(ColorSpace::Luma);
    let pixels = zune_jpeg::JpegDecoder::new_with_options(ZCursor::new(&shot.bytes), options).decode().ok()?;
    let shade = *pixels.get(pixels.len() / 2)?;
    let enough = (pixels.len() as f64 * LEAST_CONTENT_SHARE) as usize;
    Some(pixels.iter().filter(|pixel| pixel.abs_diff(shade) > NOTICEABLE).nth(enough).is_none().then_some(shade))
}
