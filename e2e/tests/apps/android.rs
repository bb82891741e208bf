//! The Android driver, against a script that prints what devices print.

use relaylab_e2e::{Lab, Output};

fn lab_with_a_phone() -> Lab {
    let mut lab = Lab::default();
    lab.write("phone/play", include_str!("android.sh"));
    let link = "cd phone && chmod +x play && for name in adb cmd am input dumpsys pidof screencap uiautomator; do ln -s play $name; done";
    Output::of(lab.command("sh").args(["-c", link])).exits(0);
    lab.env.insert("PATH".into(), format!("{}:{}", lab.path("phone").display(), std::env::var("PATH").unwrap()));
    lab
}

#[test]
fn keys_text_and_events_reach_the_device_and_its_answers_are_read() {
    let lab = lab_with_a_phone();
    let good = "<scenario><check screen='MainActivity' focus='#card' label='Tom &amp; Jerry'/><key name='right'/>
        <check focus='#search' text='Jerry' hidden='#player' changed='true'/><text>it's $(id); 100%sure</text>
        <simulate event='battery-low'/></scenario>";
    let files = [
        ("1-good.xml", good),
        ("2-frozen.xml", "<scenario><key name='red'/></scenario>"),
        ("3-weak.xml", "<scenario><simulate event='network-weak'/></scenario>"),
        ("4-restless.xml", "<scenario><key name='green'/><check focus='#card'/></scenario>"),
    ];
    let settings = "driver = 'android'\napp = 'org.example.tv'";
    let tests = format!(
        "[[test]]\nname = 't'\nscenario = '*.xml'\n{settings}\naddress = 'tv-1'\n\
         [[test]]\nname = 'gone'\nscenario = '1-good.xml'\n{settings}\naddress = 'tv-2'"
    );
    lab.report(&["run", &lab.pack("p", &tests, &files)])
        .has(&["passed t/1-good", "failed t/2-frozen", "error t/3-weak", "error t/4-restless", "error gone"])
        .explains("t/2-frozen", "is not responding")
        .explains("t/4-restless", "could not get idle state")
        .explains("gone", "device 'tv-2' not found");
    assert_eq!(lab.read("phone/typed"), "it's $(id); 100%sure");
    assert!(lab.read("phone/dumpsys.log").split("set level 5").nth(1).unwrap().contains("battery reset"));
}

#[test]
fn an_android_app_is_explored() {
    let output =
        lab_with_a_phone().report(&["explore", "org.example.tv", "--android=tv-1", "--keys", "arrows"]).exits(0);
    assert_eq!(output.report["views"].as_array().unwrap().len(), 2, "{output}");
    output.says("Not checked reboot, black-screen");
}
