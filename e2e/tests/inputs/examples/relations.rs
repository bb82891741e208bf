//! Relations, models and processors.

use super::*;
use crate::copy_pack;

#[test]
fn relations() {
    let lab = Lab::default();
    copy_pack("video-api", &lab.path("test-packs/video-api"));
    let commands = example("metamorphic", "sh", "bugs=radius").replace("bugs=radius", "bugs=radius || [ $? = 1 ]");
    lab.shell(&commands.replace("run test-packs/video-api", "run test-packs/video-api --test youtube/relations"))
        .says("MR3 is violated");
    lab.write("test-packs/video-api/relations.gotten", example("metamorphic", "", "MetamorphicRelations"));
    lab.report(&["run", "test-packs/video-api", "--test", "youtube/relations"]).exits(0);
}

/// The example pack's meta-model and server, with one model, one relation and this `pack.toml`.
fn video_pack(lab: &Lab, manifest: &str, files: &[(&str, &str)]) -> String {
    copy_pack("video-api", &lab.path("p"));
    lab.write("p/own/esports.json", example("metamorphic", "json", "VideoAPITest"));
    lab.write(
        "p/video.gotten",
        "metamodel video \"video.ecore\" with m1, m2\nmodels \"own\"\n\
         video input Features { context SearchVideo def: Order: String = orderType }\noutput Features { NVideos: Int }\n\
         MetamorphicRelations { MR = [ Order(m1) <> Order(m2) and Order(m2) = 'DATE' implies NVideos(m1) == NVideos(m2) ] }",
    );
    lab.pack(
        "p",
        &format!("{manifest}\n[[server]]\nname = 'videos'\ntype = 'http'\nscript = 'server/videos.js'"),
        files,
    )
}

const PAIR: &str = "search/MR/esports: request.orderType=DATE";

#[test]
fn a_unit_with_a_key() {
    let lab = Lab::default();
    let manifest =
        example("metamorphic", "toml", "youtube_key").replace("https://youtube.googleapis.com", "{server.videos}/none");
    let pack = video_pack(&lab, &manifest, &[]);
    lab.report(&["run", &pack, "--secret", "youtube_key=sesame"]).exits(0).has(&[&format!("passed {PAIR}")]);
}

#[test]
fn a_range() {
    let lab = Lab::default();
    let pack = video_pack(&lab, "[[test]]\nname = 'u'\nrelations = 'video.gotten'\nprocessor = 'own.toml'", &[]);
    lab.write("p/own.toml", "command.run = ['sh', '-c', 'echo {\\\"NVideos\\\": 1}']");
    let relations = lab.read("p/video.gotten").replace("Order: String = orderType", "Year: Int = until.year");
    lab.write(
        "p/video.gotten",
        relations.replace("Order(m1) <> Order(m2) and Order(m2) = 'DATE'", "Year(m1) > Year(m2)"),
    );
    let model = lab.read("p/video.ecore");
    let (before, rest) = model.split_at(model.find(r#"name="year""#).unwrap());
    let own =
        &rest[rest.find("<eAnnotations").unwrap()..rest.find("</eAnnotations>").unwrap() + "</eAnnotations>".len()];
    lab.write(
        "p/video.ecore",
        [before, &rest.replacen(own, &example("metamorphic", "xml", "eAnnotations"), 1)].concat(),
    );
    let output = lab.report(&["run", &pack]).exits(0);
    assert_eq!(output.result("u/MR/esports: request.until.year=2005")["status"], "passed");
}

#[test]
fn own_processors() {
    let lab = Lab::default();
    lab.fake_program("python3", r#"[ $1 = simulate.py ]; grep -q esports "$2"; echo '{"NVideos": 3}'"#);
    let unit = |name: &str, settings: &str| {
        format!(
            "[[test]]\nname = '{name}'\nrelations = 'video.gotten'\nprocessor = '{name}.toml'\nsettings = {{ {settings} }}\n"
        )
    };
    let server = "onRequest((request) => request.headers.authorization === 'Bearer sesame' && {
        body: JSON.stringify({ data: request.query.includes('sort=newest') ? [{ id: 'a' }] : [{ id: 'a' }, { id: 'b' }] ,
                               total: request.query.includes('sort=newest') ? 1 : 2 }) });";
    let manifest = format!(
        "secrets = ['token']\n[[server]]\nname = 'clips'\ntype = 'http'\nscript = 'clips.js'\n{}{}",
        unit("http", "url = '{server.clips}', token = '{token}'"),
        unit("command", "")
    );
    let (http, command) = (example("metamorphic", "toml", "[http]"), example("metamorphic", "toml", "command.run"));
    let pack = video_pack(
        &lab,
        &manifest,
        &[("clips.js", server), ("http.toml", &http), ("command.toml", &command), ("simulate.py", "")],
    );
    lab.write(
        "p/own/esports.json",
        r#"{"eClass": "VideoAPITest", "request": {"eClass": "SearchVideo", "query": "esports"}}"#,
    );
    let [http, command] = ["http", "command"].map(|name| PAIR.replace("search", name));
    let output = lab.report(&["run", &pack, "--secret", "token=sesame"]);
    output.has(&[&format!("failed {http}"), &format!("passed {command}")]).explains(&http, "[NVideos(m2) = 1]");
}

#[test]
#[ignore = "needs ../shared/samples"]
fn a_table_of_recorded_searches() {
    let lab = Lab::default();
    let test = "[[test]]\nname = 'u'\nrelations = 'video/src/videostreaming.gotten'\nprocessor = 'own.toml'\nsettings.only = 'MR2'";
    let pack = lab.pack("p", test, &[("own.toml", &example("metamorphic", "toml", "[replay]"))]);
    lab.shell(&format!("cp -r --no-preserve=mode '{}'/. p", repository().join("../shared/samples/gotten").display()));
    let output = lab.report(&["run", &pack]).exits(1);
    assert_eq!([output.count("passed"), output.count("failed")], [25, 2], "{output}");
}
