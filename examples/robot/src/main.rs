//! A reconnaissance robot: it hears a sound, turns to it and takes a picture. Its checks are in `aspects/`.
//!
//! The robot and its inputs are from Kim, Park and Hong, "Aspect-based On-the-Fly Testing Technique for Embedded
//! Software", ICSOFT 2012.

include!(env!("WOVEN_PROGRAM"));
