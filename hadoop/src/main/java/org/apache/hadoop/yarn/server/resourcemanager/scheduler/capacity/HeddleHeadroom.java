package org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity;

import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.server.resourcemanager.nodelabels.RMNodeLabelsManager;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.ResourceLimits;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.common.fica.FiCaSchedulerApp;
import org.apache.hadoop.yarn.util.resource.Resources;

/** An app's headroom, by its leaf's present limit. Hadoop's own rests on a limit that only its offers keep fresh. */
final class HeddleHeadroom extends CapacityHeadroomProvider {
  private HeddleHeadroom(UsersManager.User user, FiCaSchedulerApp app) {
    super(user, app.getCSLeafQueue(), app, new AbstractLeafQueue.QueueResourceLimitsInfo());
  }

  static void install(FiCaSchedulerApp app) {
    UsersManager.User user = app.getCSLeafQueue().getUser(app.getUser());
    if (user != null) {
      app.setHeadroomProvider(new HeddleHeadroom(user, app));
    }
  }

  @Override
  public Resource getHeadroom() {
    Resource cluster = queue.getQueueContext().getClusterResource();
    Resource maximum = queue.getEffectiveMaxCapacityDown(RMNodeLabelsManager.NO_LABEL, queue.getMinimumAllocation());
    Resource left = limitFromAbove(queue, cluster).getLimit();
    synchronized (queueResourceLimitsInfo) {
      queueResourceLimitsInfo.setClusterResource(cluster);
      queueResourceLimitsInfo.setQueueCurrentLimit(Resources.min(queue.resourceCalculator, cluster, maximum, left));
    }
    return super.getHeadroom();
  }

  private ResourceLimits limitFromAbove(CSQueue child, Resource cluster) {
    String partition = RMNodeLabelsManager.NO_LABEL;
    return child.getParent() instanceof AbstractParentQueue parent
        ? parent.getResourceLimitsOfChild(child, cluster, limitFromAbove(parent, cluster), partition, false)
        : new ResourceLimits(queue.labelManager.getResourceByLabel(partition, cluster));
  }
}
