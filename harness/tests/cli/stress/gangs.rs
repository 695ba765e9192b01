//! Gangs in a table.

use super::{RUN, TEN, halves, number, table};

#[test]
fn two_gangs_run_in_turn_where_plain_tasks_would_share_the_cluster_and_explain_says_why() {
    let rows = |gang: &str| table(",gang", &format!("w,a,u,0,8,1024,1,9000,{gang} x,b,v,0,8,1024,1,9000,{gang}"));
    assert_eq!(number(&rows("no").apps(&format!("{RUN} {TEN}")).1["x"], "start_ms"), 0);
    for gang in ["true", "YES", "1", "8", "8.0", "Rack"] {
        let (_, apps) = rows(gang).apps(&format!("{RUN} {TEN}"));
        assert_eq!(["start_ms", "gang_ms", "wait_ms"].map(|column| number(&apps["x"], column)), [9000; 3], "{gang}");
    }
    let explain = format!("explain --trace t.csv --app x {TEN}");
    assert_eq!(rows("true").json(&explain)["main_cause"], "gang");
    assert!(rows("true").run(&explain).stdout.replace("\n ", "").contains("its gang of 8 needed 8 GB"));
}

#[test]
fn a_minimum_below_the_tasks_starts_first_and_a_bad_mark_skips_its_row() {
    let folder = table(
        ",gang",
        "w,a,u,0,6,1024,1,9000, x,b,v,1,8,1024,1,100,4 y,b,v,1,2,1024,1,100,3 z,b,v,1,2,1024,1,100,maybe",
    );
    let (report, apps) = folder.apps(&format!("{RUN} {TEN}"));
    assert_eq!((apps.len(), number(&apps["x"], "start_ms"), number(&apps["x"], "tasks")), (2, 1, 8));
    assert_eq!(report["skipped"].as_array().unwrap().len(), 2);
}

#[test]
fn a_stream_of_small_apps_does_not_starve_a_gang() {
    let small = String::from_iter((0..300).map(|n| format!("s{n},a,u,{},1,1024,1,1000, ", n * 100)));
    let (_, apps) = table(",gang", &format!("{small} x,b,v,5050,10,1024,1,500,true")).apps(&format!("{RUN} {TEN}"));
    assert!((5050..=6100).contains(&number(&apps["x"], "start_ms")), "{:?}", apps["x"]);
}

#[test]
fn a_preempted_gang_loses_all_its_members_and_starts_again_whole() {
    let preemption = [("yarn.resourcemanager.scheduler.monitor.enable", "true"), ("user-limit-factor", "2")];
    let folder = table(",gang", "x,a,u,0,10,1024,1,600000,true y,b,v,1000,1,1024,1,5000,");
    let folder = folder.with_conf(&[&halves(), &preemption[..]].concat());
    let (_, rows) = folder.events(&format!("{RUN} {TEN} --conf conf.xml"));
    let times = |event: &str| {
        Vec::from_iter(rows.iter().filter(|row| row["app"] == "x" && row["event"] == event).map(|row| &row["time_ms"]))
    };
    let (killed, placed) = (times("preempt"), times("allocate"));
    assert!(
        killed == [killed[0]; 10] && placed.len() == 20 && placed[10..] == [placed[10]; 10],
        "{killed:?} {placed:?}"
    );
}

#[test]
fn a_run_ends_and_names_the_gangs_that_can_never_start() {
    let folder = table(
        ",gang,master_memory_mb",
        "big,a,u,0,11,1024,1,9,true, x,a,u,0,9,1024,1,9,true,1024 y,b,v,0,9,1024,1,9,true,1024",
    );
    let (_, apps) = folder.apps(&format!("{RUN} {TEN}"));
    assert!(apps.values().all(|app| app["why_unfinished"].starts_with("it can never go on: its gang of")), "{apps:?}");
}
