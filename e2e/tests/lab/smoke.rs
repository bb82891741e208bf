//! The first things that a new user does.

use relaylab_e2e::{Lab, repository};

fn smoke() -> String {
    repository().join("test-packs/smoke").display().to_string()
}

#[test]
fn the_smoke_pack_passes_in_the_embedded_lab() {
    let output = Lab::default().report(&["run", &smoke()]).exits(0).says("embedded lab");
    assert_eq!((output.count("passed"), output.results().len()), (20, 20));
}

#[test]
fn the_smoke_pack_passes_through_a_relay_and_two_agents() {
    let output = Lab::start(&[], &["tv-1", "tv-2"]).report(&["run", &smoke()]).exits(0);
    for device in ["tv-1", "tv-2"] {
        assert_eq!(output.results().iter().filter(|result| result["device"] == device).count(), 20);
    }
    assert_eq!(output.count("passed"), 40);
}

#[test]
fn the_smoke_pack_goes_red_on_a_device_that_is_not_fit() {
    let arguments = ["run", &smoke(), "--set", "earliest_year=9999", "--set", "free_mb=999999999"];
    let output = Lab::default().report(&arguments).exits(1).explains("clock/the date has been set", "set the clock");
    assert_eq!(output.result("storage/there is room to work")["status"], "failed");
}

#[test]
fn a_new_pack_passes_and_is_never_overwritten() {
    let lab = Lab::default();
    lab.harness(&["init", "my pack"]).exits(0).says("harness run 'my pack'");
    lab.harness(&["check", "my pack"]).exits(0).says("my-pack 0.1.0: 2 units");
    assert_eq!(lab.report(&["run", "my pack"]).exits(0).count("passed"), 4);
    lab.harness(&["init", "my pack"]).exits(2).says("exists already");
}
