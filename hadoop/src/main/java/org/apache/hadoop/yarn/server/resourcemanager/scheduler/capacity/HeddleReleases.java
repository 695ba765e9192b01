package org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity;

import heddle.yarn.Placed;
import org.apache.hadoop.yarn.api.records.ContainerExitStatus;
import org.apache.hadoop.yarn.api.records.ContainerStatus;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainer;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainerEventType;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainerState;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.common.fica.FiCaSchedulerApp;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.common.fica.FiCaSchedulerNode;

/**
 * Ends a container or a reservation as its leaf would, but leaves the queues' used capacity and free room to be worked
 * out by {@link HeddleAccounts#post}, once for many. Every amount that they follow from is right at once.
 */
public final class HeddleReleases {
  private HeddleReleases() {}

  /** Whoever calls this must see that the leaf's account is {@linkplain HeddleAccounts#touch touched}. */
  public static void release(CapacityScheduler scheduler, FiCaSchedulerApp app, Placed container,
      ContainerStatus status, RMContainerEventType event) {
    AbstractLeafQueue leaf = app.getCSLeafQueue();
    FiCaSchedulerNode node = container.schedulerNode();
    Resource cluster = scheduler.getClusterResource();
    String partition = node.getPartition();
    // Hadoop keeps further records of what is preempted or borrowed.
    if (status.getExitStatus() == ContainerExitStatus.PREEMPTED
        || !container.getNodeLabelExpression().equals(partition)) {
      leaf.completedContainer(cluster, app, node, container, status, event, null, true);
      return;
    }
    scheduler.getSchedulerHealth().updateRelease(
        scheduler.getLastNodeUpdateTime(), node.getNodeID(), container.getContainerId(), leaf.getQueuePath());
    leaf.getWriteLock().lock();
    try {
      Resource size = container.getAllocatedResource();
      if (!end(app, node, container, status, event)) {
        return;
      }
      leaf.getOrderingPolicy().containerReleased(app, container);
      leaf.getUsersManager().updateUserResourceUsage(app.getUser(), size, cluster, partition, false);
      for (CSQueue queue = leaf; queue != null; queue = queue.getParent()) {
        queue.getQueueResourceUsage().decUsed(partition, size);
        ((AbstractCSQueue) queue).usageTracker.decreaseNumContainers();
      }
    } finally {
      leaf.getWriteLock().unlock();
    }
  }

  /** Says whether it had yet to end. */
  private static boolean end(FiCaSchedulerApp app, FiCaSchedulerNode node, RMContainer container,
      ContainerStatus status, RMContainerEventType event) {
    if (container.getState() == RMContainerState.RESERVED) {
      return app.unreserve(container.getReservedSchedulerKey(), node, container);
    }
    boolean wasLive = app.containerCompleted(container, status, event, node.getPartition());
    node.releaseContainer(container.getContainerId(), false);
    return wasLive;
  }
}
