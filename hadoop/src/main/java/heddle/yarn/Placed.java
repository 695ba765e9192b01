package heddle.yarn;

import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.ExecutionType;
import org.apache.hadoop.yarn.api.records.impl.pb.ContainerPBImpl;
import org.apache.hadoop.yarn.server.resourcemanager.RMContext;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainerImpl;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.common.fica.FiCaSchedulerApp;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.common.fica.FiCaSchedulerNode;

/** A container that Heddle has placed. It knows its node and its entry there, which spares its end every look-up. */
public final class Placed extends RMContainerImpl {
  final MirroredNode node;
  /** Its entry in the engine's books, until that first changes. Its node keeps any later one. */
  MirroredNode.Holding holding;

  /** It has no id yet, unless one is given. */
  Placed(ContainerId id, FiCaSchedulerApp attempt, Ask ask, MirroredNode node, RMContext context) {
    super(describe(id, ask, node.hadoop), ask.key(), attempt.getApplicationAttemptId(), node.hadoop.getNodeID(),
        attempt.getUser(), context, ask.partition());
    this.node = node;
    setQueueName(attempt.getCSLeafQueue().getQueuePath());
  }

  private static Container describe(ContainerId id, Ask ask, FiCaSchedulerNode node) {
    Container container = new ContainerPBImpl();
    container.setId(id);
    container.setNodeId(node.getNodeID());
    container.setNodeHttpAddress(node.getHttpAddress());
    container.setResource(ask.size());
    container.setPriority(ask.key().getPriority());
    container.setExecutionType(ExecutionType.GUARANTEED);
    container.setAllocationRequestId(ask.key().getAllocationRequestId());
    return container;
  }

  public FiCaSchedulerNode schedulerNode() {
    return node.hadoop;
  }
}
