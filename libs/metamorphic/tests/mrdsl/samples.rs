//! Gotten's own programs, models and results.

use std::collections::BTreeMap;

use super::*;

fn shared(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared").join(path).canonicalize().expect("../shared is there")
}

fn read(path: &str) -> String {
    std::fs::read_to_string(shared(path)).unwrap()
}

fn replay(program: &Program, processor: &Processor) -> Vec<Verdict> {
    run(program, processor, &Server::new(|_, _| unreachable!()))
}

#[test]
#[ignore = "needs ../shared/samples"]
fn the_published_listing_parses_and_its_traps_are_reported() {
    let (page, folder) = (read("background/metamorphic-video-apis.txt"), Folder::empty());
    let listing = &page[page.find("metamodel videostream").unwrap()..page.find("Brief description of").unwrap()];
    let (file, published) =
        (folder.write("video/src/listing.gotten", listing), read("samples/gotten/video/model/VideoStream.ecore"));
    folder.write("video/model/VideoStream.ecore", &published);
    folder.write("video/model/videotc/upload.model", &read("samples/gotten/video/model/videotc/videoupload.model"));
    let complaints = load(&file).unwrap_err();
    for missing in ["until", "from", "position"] {
        says(&complaints, &format!("the class SearchVideo has no property `{missing}`"));
    }

    let search = r##"name="SearchVideo" eSuperTypes="#//VideoOperation">"##;
    let reference = |(name, class)| {
        format!(
            r##"<eStructuralFeatures xsi:type="ecore:EReference" name="{name}" eType="#//{class}" containment="true"/>"##
        )
    };
    let class = |(class, name, kind)| {
        format!(
            r##"<eClassifiers xsi:type="ecore:EClass" name="{class}"><eStructuralFeatures name="{name}" eType="e#//{kind}"/></eClassifiers>"##
        )
    };
    let references = [("until", "Year"), ("from", "Year"), ("position", "Position")].map(reference).concat();
    let classes = [("Year", "year", "EInt"), ("Position", "radius", "EDouble")].map(class).concat();
    let completed = published
        .replace(search, &format!("{search}{references}"))
        .replace("</ecore:EP", &format!("{classes}</ecore:EP"));
    folder.write("video/model/VideoStream.ecore", &completed);
    let model = r#"{"eClass": "VideoAPITest", "request":
        {"eClass": "SearchVideo", "query": "q", "maxResults": -1, "until": {"year": 2015}, "position": {"radius": 50}}}"#;
    folder.write("video/model/videotc/search.json", model);
    let survey = load(&file).unwrap().survey(&Options::default());
    for trap in [
        "`SearchOrder` is declared as a number, but reads the enumeration Order",
        "`OutputVideoId` is declared as a number",
        "`excludes` is given a collection",
        "`includes` is given a collection",
        "`IsFullSearch` fixes maxResults at -1, so no positive value meets `MaxResults(m1) >= MaxResults(m2)`",
        "MR4 is vacuous",
        "MR5 is vacuous: no source model meets `IsUpdate(m1)`; they hold Position, SearchVideo, UploadVideo",
    ] {
        says(&lines(&survey.warnings), trap);
    }
    assert_eq!(survey.relations[0], "MR1: 0 supplied and 3 derived pairs, differing in request.orderType");
}

#[test]
#[ignore = "needs ../shared/samples"]
fn the_recorded_searches_give_the_published_violations() {
    let program = load(&shared("samples/gotten/video/src/videostreaming.gotten")).unwrap();
    let definition = format!(
        "settings.platform = ''\n[replay]\nfile = {:?}\noutputs.NVideos = 'videos'\n[replay.match]\nplatform = '{{settings.platform}}'\n\
         source = '{{files.0.source}}'\nrelation = '{{files.0.relation}}'\nmax_results = '{{model.request.maxResults}}'",
        shared("samples/gotten/recorded-searches.csv")
    );
    for (platform, expected) in [("Youtube", [81, 0, 26, 2]), ("Vimeo", [71, 0, 25, 2])] {
        let verdicts = replay(&program, &Folder::empty().processor(&definition, &[("platform", platform)]));
        let count = |relation, status| {
            verdicts.iter().filter(|its| its.name.starts_with(relation) && its.status == status).count()
        };
        assert_eq!(
            ["MR1/", "MR2/"]
                .map(|relation| [Status::Passed, Status::Failed].map(|status| count(relation, status)))
                .concat(),
            expected
        );
        all_are(&verdicts[verdicts.len() - 1..], Status::Error, "vacuous: no source model meets `IsUpdate(m1)`");
    }
}

/// The feature values in a rule such as `(NNodes(input_00001) = 512) > ...`: each name, model and number.
fn values(rule: &str) -> Vec<(&str, &str, f64)> {
    let pieces: Vec<_> = rule.split(") = ").collect();
    let values = pieces.windows(2).filter_map(|pair| {
        let (mut before, number) = (pair[0].rsplit(['(', '[']), pair[1].split([')', ']']).next()?);
        let (model, name) = (before.next()?, before.next()?);
        Some((name, model, number.replace(',', ".").parse().ok()?))
    });
    values.collect()
}

#[test]
#[ignore = "needs ../shared/samples"]
fn the_data_centre_results_are_reproduced() {
    let (results, folder) = (read("samples/gotten/sample.gotten/results/results.csv"), Folder::empty());
    let rows: Vec<Vec<_>> = results.lines().skip(1).map(|line| line.split("; ").collect()).collect();
    assert_eq!(rows.len(), 184);
    // Only the simulators' outputs are replayed. The input features are evaluated on the models.
    let mut outputs = BTreeMap::<_, BTreeMap<_, _>>::new();
    for row in &rows {
        for (name, model, value) in values(row[5]).split_off(2) {
            let relation = if model.starts_with("input") { String::new() } else { row[1].to_lowercase() };
            outputs
                .entry(format!("{},{relation},{model},workload_00001", row[0]))
                .or_default()
                .insert(name, value.to_string());
        }
    }
    let line = |(key, given): (&String, &BTreeMap<_, String>)| {
        format!("{key},{}\n", ["Time", "Energy"].map(|name| given.get(name).cloned().unwrap_or_default()).join(","))
    };
    folder.write(
        "outputs.csv",
        &format!("simulator,relation,model,workload,Time,Energy\n{}", outputs.iter().map(line).collect::<String>()),
    );
    let definition = "settings.simulator = ''\n[replay]\nfile = 'outputs.csv'\n[replay.match]\nsimulator = '{settings.simulator}'\n\
                      relation = '{files.0.relation}'\nmodel = '{files.0.name}'\nworkload = '{files.1.name}'";
    let program = load(&shared("samples/gotten/sample.gotten/src/sample.gotten")).unwrap();
    let verdicts = ["CloudSim", "Dissect"]
        .map(|name| (name, replay(&program, &folder.processor(definition, &[("simulator", name)]))));
    for row in &rows {
        let (recorded, ours) = (values(row[5]), &verdicts.iter().find(|(name, _)| *name == row[0]).unwrap().1);
        let name = format!("{}/input_00001+workload_00001: {}", row[1], recorded[1].1);
        let verdict = ours.iter().find(|verdict| verdict.name == name).unwrap_or_else(|| panic!("no {name}"));
        assert_eq!(verdict.status, if row[3] == "true" { Status::Passed } else { Status::Failed }, "{verdict:?}");
        let [recorded, ours] = [recorded, values(&verdict.details)]
            .map(|all| all.into_iter().map(|(name, _, value)| (name, value)).collect::<Vec<_>>());
        assert_eq!((ours.len(), ours), (4, recorded));
    }
}
