use std::io::Cursor;
use std::path::Path;

use heddle_engine::*;

use crate::common::*;
use crate::{gang, options};

/// Written by the first release. Every later one must read it, and do it again.
const VERSION_1: &str = include_str!("recording-1.jsonl");

fn recording(driver: Driver, path: &Path) -> Options {
    let mut options = options(driver);
    options.record_to = Some(path.into());
    options
}

fn reproduce(text: &[u8]) -> Result<Vec<Entry>, RecordingError> {
    let mut again = Recording::read(Cursor::new(text.to_vec()), "r.jsonl")?.reproduce()?;
    std::iter::from_fn(|| again.step(None).transpose()).collect()
}

#[test]
fn a_file_of_version_1_is_reproduced_whole() {
    let entries = reproduce(VERSION_1.as_bytes()).unwrap();
    assert!(entries.len() == VERSION_1.lines().count() - 1 && matches!(entries.last(), Some(Entry::End(_, None))));
}

#[test]
fn a_file_that_is_cut_anywhere_reads_up_to_the_cut() {
    let folder = tempfile::tempdir().unwrap();
    let mut engine = Engine::start(&one_queue(), &recording(Driver::Inline, &folder.path().join("r"))).unwrap();
    let first = allocated(&engine.run(vec![node(1, 4), submit(1, "a", "ü"), ask(1, 1, 4)]).unwrap());
    engine.run(vec![release(&first), gang(1, 1, 2)]).unwrap();
    engine.shutdown().unwrap();
    let text = std::fs::read(folder.path().join("r")).unwrap();
    let (whole, header) = (reproduce(&text).unwrap(), text.iter().position(|&byte| byte == b'\n').unwrap());
    assert!(text.starts_with(b"{\"heddle_recording\":1,"));
    for cut in header..text.len() {
        let lines = text[header..=cut].iter().filter(|&&byte| byte == b'\n').count() - 1;
        assert_eq!(reproduce(&text[..cut]).unwrap(), whole[..lines], "{cut}");
    }
    assert_eq!(reproduce(&[&text[..text.len() - 9], &[0; 99]].concat()).unwrap(), whole[..whole.len() - 1]);
    assert!(matches!(reproduce(&text[..header - 1]).unwrap_err().fault, RecordingFault::NotARecording));
}

#[test]
fn damage_a_later_version_and_a_placement_that_breaks_a_rule_are_named_with_their_line() {
    let fault = |from: &str, to: &str| {
        assert!(VERSION_1.contains(from));
        reproduce(VERSION_1.replacen(from, to, 1).as_bytes()).unwrap_err().to_string()
    };
    assert_eq!(
        fault("recording\":1,", "recording\":2,"),
        "r.jsonl:1: it has format version 2, and this release reads version 1"
    );
    assert!(fault("\"ticket\":0", "\"ticket\":x").starts_with("r.jsonl:2: the line is damaged: "));
    let smaller = fault("\"capacity\":[8192,", "\"capacity\":[1024,");
    assert!(
        smaller.contains("the engine does not do what is recorded") && smaller.ends_with("since the node has no room"),
        "{smaller}"
    );
}

#[test]
fn no_change_to_a_number_makes_a_reproduction_panic() {
    let mut random = fastrand::Rng::with_seed(1);
    let digits = Vec::from_iter(VERSION_1.match_indices(|own: char| own.is_ascii_digit()).map(|(at, _)| at));
    let failures = (0..1500).filter(|_| {
        let (mut text, at) = (VERSION_1.to_owned(), random.choice(&digits).unwrap());
        text.replace_range(
            *at..=*at,
            random.choice(["0", "1", "7", "-1", "4294967295", "9223372036854775807"]).unwrap(),
        );
        reproduce(text.as_bytes()).is_err()
    });
    assert!(failures.count() > 500);
}

#[test]
fn an_earlier_recording_is_never_overwritten() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "the incident").unwrap();
    let error = Engine::start(&one_queue(), &recording(Driver::Inline, file.path())).unwrap_err();
    assert!(matches!(error, Error::Recording(RecordingError { fault: RecordingFault::Write(_), .. })));
    assert_eq!(std::fs::read_to_string(&file).unwrap(), "the incident");
}

#[test]
fn the_recording_of_an_engine_that_dies_ends_with_the_batch_and_the_cause() {
    let folder = tempfile::tempdir().unwrap();
    let mut options = recording(Driver::Threads { workers: 1 }, &folder.path().join("r"));
    options.policy = Policy::default().filter(|_, _| panic!("planted fault"));
    let mut engine = Engine::start(&one_queue(), &options).unwrap();
    engine.run(vec![node(1, 4), submit(1, "a", "u"), ask(1, 1, 4)]).unwrap_err();
    drop(engine);
    let entries = reproduce(&std::fs::read(folder.path().join("r")).unwrap()).unwrap();
    assert!(matches!(&entries[..], [Entry::Batch(..), .., Entry::End(_, Some(cause))] if cause == "planted fault"));
}

#[cfg(unix)]
#[test]
fn when_the_recording_cannot_be_written_the_engine_says_so_once_and_goes_on() {
    let folder = tempfile::tempdir().unwrap();
    let pipe = folder.path().join("pipe");
    assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let mut engine = std::thread::scope(|scope| {
        scope.spawn(|| std::io::BufRead::lines(std::io::BufReader::new(std::fs::File::open(&pipe).unwrap())).next());
        Engine::start(&one_queue(), &recording(Driver::Threads { workers: 1 }, &pipe)).unwrap()
    });
    let mut events = Vec::from_iter(
        (0..3000).flat_map(|id| engine.run(vec![node(id, 1), submit(id, "a", "u"), ask(id, 1, 1)]).unwrap()),
    );
    events.extend(engine.shutdown().unwrap());
    let stops = events
        .iter()
        .filter(|event| matches!(event, Event::RecordingStopped(cause) if cause.contains("pipe: cannot write it")));
    assert_eq!((stops.count(), allocated(&events).len()), (1, 3000));
}
