package org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainer;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.common.fica.FiCaSchedulerApp;
import org.apache.hadoop.yarn.util.resource.Resources;

/**
 * Gathers what containers add to their queues, and posts it to each queue once. Hadoop does that for every container,
 * and works out the queue's used capacity and free room anew each time. Post before giving up the scheduler's lock.
 */
public final class HeddleAccounts {
  private record Account(AbstractCSQueue queue, String partition) {}

  private record Loan(FiCaSchedulerApp app, String partition, RMContainer container, Resource size) {}

  private static final class Sum {
    final Resource used = Resources.createResource(0);
    final Resource noLongerPending = Resources.createResource(0);
    final Map<String, FiCaSchedulerApp> appsByUser = new HashMap<>();
    int containers;

    void add(Resource moreUsed, Resource lessPending, int moreContainers) {
      Resources.addTo(used, moreUsed);
      Resources.addTo(noLongerPending, lessPending);
      containers += moreContainers;
    }
  }

  private final Map<Account, Sum> leaves = new HashMap<>();
  private final List<Loan> loans = new ArrayList<>();

  /** Charges a container that Hadoop has already taken off the pending resources. */
  public void charge(FiCaSchedulerApp app, String partition, RMContainer container) {
    if (partition.equals(container.getNodeLabelExpression())) {
      add(app, partition, container.getAllocatedResource(), Resources.none(), 1);
    } else {
      loans.add(new Loan(app, partition, container, container.getAllocatedResource()));
    }
  }

  /** Moves containers from pending to used. */
  public void chargePending(FiCaSchedulerApp app, String partition, Resource total, int containers) {
    add(app, partition, total, total, containers);
  }

  /** Has the figures of the app's queues and user worked out anew, after {@link HeddleReleases#release}. */
  public void touch(FiCaSchedulerApp app, String partition) {
    sumOf(app, partition);
  }

  private void add(FiCaSchedulerApp app, String partition, Resource used, Resource pending, int containers) {
    AbstractLeafQueue leaf = app.getCSLeafQueue();
    Resource cluster = leaf.getQueueContext().getClusterResource();
    leaf.getUsersManager().updateUserResourceUsage(app.getUser(), used, cluster, partition, true);
    sumOf(app, partition).add(used, pending, containers);
  }

  private Sum sumOf(FiCaSchedulerApp app, String partition) {
    AbstractLeafQueue leaf = app.getCSLeafQueue();
    Sum sum = leaves.computeIfAbsent(new Account(leaf, partition), account -> new Sum());
    if (leaf.getMetrics().getUserMetrics(app.getUser()) != null) {
      sum.appsByUser.put(app.getUser(), app);
    }
    return sum;
  }

  /** The caller holds no app's lock, since Hadoop takes a queue's before an app's. */
  public void post(CapacityScheduler scheduler) {
    Resource cluster = scheduler.getClusterResource();
    Map<Account, Sum> all = new HashMap<>();
    leaves.forEach((leaf, sum) -> addUpwards(all, leaf.queue(), leaf.partition(), sum));
    for (Loan loan : loans) {
      lend(loan, cluster);
      Sum sum = new Sum();
      sum.add(loan.size(), Resources.none(), 1);
      addUpwards(all, loan.app().getCSLeafQueue().getParent(), loan.partition(), sum);
    }
    all.forEach((account, sum) -> post(account.queue(), account.partition(), sum, cluster));
    // This sets the room that each user has left, among the user's metrics.
    leaves.forEach((leaf, sum) -> {
      for (FiCaSchedulerApp app : sum.appsByUser.values()) {
        app.getCSLeafQueue().computeUserLimitAndSetHeadroom(
            app, cluster, leaf.partition(), SchedulingMode.RESPECT_PARTITION_EXCLUSIVITY, null);
      }
    });
    leaves.clear();
    loans.clear();
  }

  private static void addUpwards(Map<Account, Sum> all, CSQueue from, String partition, Sum sum) {
    for (CSQueue queue = from; queue != null; queue = queue.getParent()) {
      all.computeIfAbsent(new Account((AbstractCSQueue) queue, partition), account -> new Sum())
          .add(sum.used, sum.noLongerPending, sum.containers);
    }
  }

  /** Only Hadoop's own call enters a borrowed container among those that preemption takes first. */
  private static void lend(Loan loan, Resource cluster) {
    AbstractLeafQueue leaf = loan.app().getCSLeafQueue();
    leaf.getWriteLock().lock();
    try {
      RMContainer running = loan.container().completed() ? null : loan.container();
      leaf.allocateResource(cluster, loan.app(), loan.size(), loan.partition(), running);
    } finally {
      leaf.getWriteLock().unlock();
    }
  }

  private static void post(AbstractCSQueue queue, String partition, Sum sum, Resource cluster) {
    queue.getWriteLock().lock();
    try {
      queue.getQueueResourceUsage().incUsed(partition, sum.used);
      queue.getQueueResourceUsage().decPending(partition, sum.noLongerPending);
      for (int i = 0; i < sum.containers; i++) {
        queue.usageTracker.increaseNumContainers();
      }
      CSQueueUtils.updateQueueStatistics(queue.resourceCalculator, cluster, queue, queue.labelManager, partition);
    } finally {
      queue.getWriteLock().unlock();
    }
  }
}
