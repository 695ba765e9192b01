package heddle.yarn;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.NodeId;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainer;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.common.fica.FiCaSchedulerApp;

/** What has changed in Hadoop's books since the last turn. It names things; the mirror then reads how they are. */
final class Changes {
  record End(RMContainer container, FiCaSchedulerApp app) {}

  final Set<NodeId> nodes = new LinkedHashSet<>();
  final Set<ApplicationId> apps = new HashSet<>();
  final List<End> ends = new ArrayList<>();
  /** Whether queues may have come, gone or changed size. */
  boolean queues;
  /** Whether apps that waited for the limits on masters or on parallel apps may have started. */
  boolean activations;

  boolean isEmpty() {
    return nodes.isEmpty() && apps.isEmpty() && ends.isEmpty() && !queues && !activations;
  }
}
