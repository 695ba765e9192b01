package heddle.yarn.bench;

import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacityScheduler;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacitySchedulerConfiguration;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.HeddleScheduler;

/** A scheduler, and what drives it. */
enum Contender {
  /** The stock scheduler with heartbeats back to back, each of which yields one off-switch container. */
  HEARTBEAT,
  /** The same, with up to 100 for each. */
  GREEDY,
  /** The stock scheduler's own proposing and committing threads, with no pause. */
  ASYNC,
  PLUGIN;

  /** Hadoop's threads cannot say that nothing more can be placed, which two of the scenarios must know. */
  boolean runs(Workload.Scenario scenario) {
    return this != ASYNC || (scenario != Workload.Scenario.CHURN && scenario != Workload.Scenario.BLOCKED);
  }

  CapacityScheduler create(Configuration conf) {
    if (this == PLUGIN) {
      return new HeddleScheduler();
    }
    conf.setBoolean(CapacitySchedulerConfiguration.SCHEDULE_ASYNCHRONOUSLY_ENABLE, this == ASYNC);
    conf.setInt(CapacitySchedulerConfiguration.SCHEDULE_ASYNCHRONOUSLY_INTERVAL, 0);
    conf.setInt(CapacitySchedulerConfiguration.OFFSWITCH_PER_HEARTBEAT_LIMIT, this == GREEDY ? 100 : 1);
    return new CapacityScheduler();
  }
}
