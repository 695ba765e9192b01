//! The standard workloads at full size, on 16 modelled workers.

use heddle_engine::{CostModel, Driver, Metrics, Options};
use heddle_harness::audit::Auditor;
use heddle_harness::bench::record::Record;
use heddle_harness::bench::run::run;
use heddle_harness::bench::shape::{Scenario, Shape};
use heddle_harness::bench::workload::Workload;

const SIXTEEN: Driver = Driver::Modelled { workers: 16, costs: CostModel::FIXED };

fn record(shape: Shape, driver: Driver) -> (Workload, Record, Metrics) {
    let (workload, mut record) = (Workload::new(shape, None).unwrap(), Record::default());
    let metrics = run(&workload, &Options::new(driver), &mut record).unwrap().observed.counts;
    (workload, record, metrics)
}

#[test]
fn few_proposals_are_lost() {
    for (scenario, most) in [(Scenario::Burst, 0.01), (Scenario::Churn, 0.05), (Scenario::Hotspot, 0.05)] {
        let stats = record(Shape::of(scenario), SIXTEEN).2.stats;
        assert!(stats.accepted >= 100_000 && (stats.rejected() as f64) < most * stats.proposals() as f64, "{stats:?}");
    }
}

#[test]
fn every_worker_has_a_part_in_a_burst() {
    let metrics = record(Shape::of(Scenario::Burst), SIXTEEN).2;
    assert!(
        metrics.workers.len() == 16 && metrics.workers.iter().all(|own| own.accepted * 50 >= metrics.stats.accepted)
    );
}

#[test]
fn a_burst_goes_to_the_apps_in_the_order_of_one_thread() {
    let apps = |driver| {
        let (_, record, _) = record(Shape { seed: 1, ..Shape::of(Scenario::Burst) }, driver);
        Vec::from_iter(record.events.iter().filter_map(|event| match event {
            heddle_engine::Event::Allocated(container) => Some(container.app),
            _ => None,
        }))
    };
    let alone = apps(Driver::Inline);
    assert!(alone.len() > 90_000 && alone == apps(SIXTEEN));
}

/// Smaller, since the auditor searches every queue for each container.
#[test]
fn the_fairness_bound_holds() {
    for scenario in [Scenario::Burst, Scenario::Churn, Scenario::Hotspot] {
        let (workload, record, _) =
            record(Shape { nodes: 400, apps: 200, tasks: 4000, ..Shape::of(scenario) }, SIXTEEN);
        let mut auditor = Auditor::new(&workload.config).checking_order(36 * 128);
        record.sent().for_each(|(ticket, commands)| auditor.sent(ticket, commands.to_vec()));
        record.events.iter().for_each(|event| auditor.observe(&event).unwrap());
        auditor.finish().unwrap();
    }
}
