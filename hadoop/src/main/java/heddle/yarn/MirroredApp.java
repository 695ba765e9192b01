package heddle.yarn;

import java.util.Map;
import java.util.Set;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.SchedulerApplication;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CSQueue;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.common.fica.FiCaSchedulerApp;

/** An app as the engine was last told of it. It outlasts the app's attempts, and so keeps its place in order. */
final class MirroredApp {
  final long id;
  final ApplicationId hadoopId;
  final SchedulerApplication<FiCaSchedulerApp> hadoop;
  /** The attempt whose asks these are, or null while the app may get nothing. */
  FiCaSchedulerApp attempt;
  Map<Ask.Name, Ask> asks = Map.of();
  /** Whether Hadoop has refused a placement, so that the engine's rows cannot be built on. */
  boolean hasStaleAsks;
  Set<String> blacklist = Set.of();
  CSQueue queue;
  int priority;

  MirroredApp(long id, ApplicationId hadoopId, SchedulerApplication<FiCaSchedulerApp> hadoop) {
    this.id = id;
    this.hadoopId = hadoopId;
    this.hadoop = hadoop;
  }
}
