package heddle.yarn;

import java.util.IdentityHashMap;
import java.util.Map;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainer;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.common.fica.FiCaSchedulerNode;
import org.apache.hadoop.yarn.util.resource.Resources;

/** A node as the engine was last told of it. */
final class MirroredNode {
  /** A container in the engine's books. Its app is {@link Commands#NO_APP} once it only waits to stop. */
  record Holding(long id, long app, Resource size) {}

  record Reservation(long id, Placed container) {}

  final int id;
  final FiCaSchedulerNode hadoop;
  /** Hadoop's name for it, unless another node had that already. */
  final String name;
  /** Those that the engine has adopted. A container that it has placed keeps its own. */
  final Map<RMContainer, Holding> adopted = new IdentityHashMap<>();
  Reservation reservation;
  Resource capacity;
  String partition;
  boolean isSchedulable = true;
  /** Whether Hadoop has removed it since. */
  boolean isGone;

  MirroredNode(int id, FiCaSchedulerNode hadoop, String name) {
    this.id = id;
    this.hadoop = hadoop;
    this.name = name;
    capacity = Resources.clone(hadoop.getTotalResource());
    partition = hadoop.getPartition();
  }

  /** Null if the engine does not have the container. */
  Holding holdingOf(RMContainer container) {
    return isAsPlaced(container) ? ((Placed) container).holding : adopted.get(container);
  }

  void forget(RMContainer container) {
    if (isAsPlaced(container)) {
      ((Placed) container).holding = null;
    } else {
      adopted.remove(container);
    }
  }

  private boolean isAsPlaced(RMContainer container) {
    return container instanceof Placed placed && placed.node == this && placed.holding != null;
  }
}
