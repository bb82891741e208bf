//! A real GoogleTest program.

use relaylab_e2e::{Lab, Output};

const SOURCE: &str = r#"
#include <gtest/gtest.h>
#include <fstream>
#include <thread>

static std::string lab(const std::string& name) { return std::string(getenv("LAB")) + "/" + name; }
static bool exists(const char* name) { return std::ifstream(lab(name)).good(); }

// Notes each test that starts, and holds it while the lab asks for a second process to join.
struct Journal : testing::EmptyTestEventListener {
  void OnTestStart(const testing::TestInfo& test) override {
    std::ofstream(lab("started"), std::ios::app) << test.name() << "\n";
    while (exists("hold")) std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
};

TEST(Tv, Tunes) { printf("[       OK ] Tv.Seeks (0 ms)\nno newline"); }
TEST(Tv, Crashes) { if (exists("crash")) abort(); }
TEST(Tv, Seeks) { EXPECT_TRUE(exists("warm")) << "too cold"; std::ofstream(lab("warm")); }
TEST(Tv, Records) { GTEST_SKIP() << "no disk"; }
TEST(Tv, DISABLED_Rotates) {}
struct Volume : testing::TestWithParam<int> {};
TEST_P(Volume, Sets) {}
INSTANTIATE_TEST_SUITE_P(All, Volume, testing::Values(1, 2));
template <class T> struct Sample : testing::Test {};
TYPED_TEST_SUITE(Sample, testing::Types<int>);
TYPED_TEST(Sample, Mixes) {}

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  testing::UnitTest::GetInstance()->listeners().Append(new Journal);
  return RUN_ALL_TESTS();
}
"#;

const CASES: [&str; 8] = [
    "passed tv/Tv.Tunes",
    "passed tv/Tv.Crashes",
    "failed tv/Tv.Seeks",
    "skipped tv/Tv.Records",
    "passed tv/All/Volume.Sets/0",
    "passed tv/All/Volume.Sets/1",
    "passed tv/Sample/0.Mixes",
    "skipped tv/Tv.DISABLED_Rotates",
];

/// One test, as compiling the program takes longer than all the runs.
#[test]
#[ignore = "needs g++ and libgtest-dev"]
fn a_googletest_program_is_read_listed_retried_and_sharded() {
    let lab = Lab::start(&[], &["a", "b"]);
    lab.write("tv.cc", SOURCE);
    let pack = |options: &str| lab.pack("suite", &format!("[[test]]\nname = 'tv'\n{options}"), &[]);
    let reset = || ["warm", "started", "crash"].into_iter().for_each(|file| _ = std::fs::remove_file(lab.path(file)));
    let run = |options: &[&str]| lab.report(&[&["run", "suite", "--device", "a"], options].concat());
    pack("command = ['./tv', '--gtest_color=yes']\nformat = 'gtest'");
    Output::of(lab.command("g++").args(["tv.cc", "-o", "suite/tv", "-lgtest", "-pthread"])).exits(0);

    Output::of(&mut lab.command(lab.path("suite/tv")))
        .says("PASSED  ] 5 tests")
        .says("SKIPPED ] 1 test")
        .says("1 FAILED");
    reset();
    run(&[]).exits(1).has(&CASES[..7]).explains("tv/Tv.Seeks", "too cold").explains("tv/Tv.Records", "no disk");

    lab.write("crash", "");
    let output = run(&[]).exits(1).has(&["passed tv/Tv.Tunes", "failed tv/Tv.Crashes", "error tv"]);
    output.explains("tv/Tv.Crashes", "never ended");

    reset();
    pack("command = ['./tv', '--gtest_output=xml:out.xml']\nformat = 'junit'\nresults = '*.xml'");
    run(&[]).exits(1).has(&CASES).explains("tv/Tv.Seeks", "too cold");

    reset();
    pack("command = ['./tv']\nformat = 'gtest'\nlist = true");
    lab.write("crash", "");
    run(&[]).exits(1).has(&CASES.map(|case| if case.ends_with("Crashes") { "failed tv/Tv.Crashes" } else { case }));

    reset();
    run(&["--test", "tv/All/*"]).exits(0).has(&CASES[4..6]);
    assert_eq!(lab.read("started"), "Sets/0\nSets/1\n");

    reset();
    assert_eq!(run(&["--retries", "1"]).exits(0).result("tv/Tv.Seeks")["flaky"], true);
    let started = lab.read("started");
    assert_eq!((started.lines().count(), started.matches("Seeks").count()), (8, 2), "{started}");

    reset();
    lab.write("hold", "");
    let output = std::thread::scope(|scope| {
        let sharded = scope.spawn(|| lab.report(&["run", "suite", "--shard"]));
        relaylab_e2e::until("both agents to start a case", || (lab.read("started").lines().count() == 2).then_some(()));
        std::fs::remove_file(lab.path("hold")).unwrap();
        sharded.join().unwrap().exits(1).has(&CASES)
    });
    assert!(["a", "b"].iter().all(|device| output.results().iter().any(|result| result["device"] == *device)));
    assert_eq!(lab.read("started").lines().count(), 7);
}
