package heddle.yarn;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.ResourceRequest;
import org.apache.hadoop.yarn.server.resourcemanager.ClusterMetrics;
import org.apache.hadoop.yarn.server.resourcemanager.RMAuditLogger;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainer;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainerEvent;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainerEventType;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.NodeType;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.SchedulerApplicationAttempt;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.SchedulerHealth;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.AbstractLeafQueue;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacityScheduler;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.HeddleAccounts;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.common.ContainerRequest;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.common.fica.FiCaSchedulerApp;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.common.fica.FiCaSchedulerNode;
import org.apache.hadoop.yarn.util.resource.Resources;

/**
 * Books containers of one ask as Hadoop's commit would, but charges the app and its queues once for them all. It holds
 * the app's lock until it is closed.
 */
final class Group implements AutoCloseable {
  private final CapacityScheduler scheduler;
  private final HeddleAccounts accounts;
  private final FiCaSchedulerApp attempt;
  private final AbstractLeafQueue leaf;
  private final Ask ask;
  /** The containers that have yet to be charged, which are all in the ask's partition. */
  private int uncharged;
  private RMContainer last;

  Group(CapacityScheduler scheduler, HeddleAccounts accounts, FiCaSchedulerApp attempt, Ask ask) {
    this.scheduler = scheduler;
    this.accounts = accounts;
    this.attempt = attempt;
    this.ask = ask;
    leaf = attempt.getCSLeafQueue();
    attempt.getWriteLock().lock();
  }

  /** The caller has checked that the ask's rows and the node allow it. */
  Placed add(MirroredNode mirrored, NodeType locality) {
    FiCaSchedulerNode node = mirrored.hadoop;
    ContainerId id = ContainerId.newContainerId(attempt.getApplicationAttemptId(), attempt.getNewContainerId());
    Placed booked = new Placed(id, attempt, ask, mirrored, scheduler.getRMContext());
    attempt.addToNewlyAllocatedContainers(node, booked);
    attempt.getLiveContainersMap().put(id, booked);

    ResourceRequest any = ask.rows().getResourceRequests().get(ResourceRequest.ANY);
    String partition = node.getPartition();
    // An attempt's first container and an ask's last change more than counts, and a loan spans two partitions.
    if (attempt.isPending() || any.getNumContainers() == 1 || !partition.equals(ask.partition())) {
      attempt.updateAMContainerDiagnostics(SchedulerApplicationAttempt.AMState.ASSIGNED, null);
      booked.setContainerRequest(attempt.getAppSchedulingInfo().allocate(locality, node, ask.key(), booked));
      attempt.getAppAttemptResourceUsage().incUsed(partition, ask.size());
      accounts.charge(attempt, partition, booked);
    } else {
      booked.setContainerRequest(useRows(node, locality, any));
      leaf.getMetrics().incrNodeTypeAggregations(attempt.getUser(), locality);
      ClusterMetrics.getMetrics().incrNumContainerAssigned();
      uncharged++;
    }

    booked.handle(new RMContainerEvent(id, RMContainerEventType.START));
    node.allocateContainer(booked);
    attempt.incNumAllocatedContainers(locality, locality);
    RMAuditLogger.logSuccess(attempt.getUser(), RMAuditLogger.AuditConstants.ALLOC_CONTAINER, "SchedulerApp",
        attempt.getApplicationId(), id, ask.size(), leaf.getQueueName(), partition.isEmpty() ? null : partition);
    last = booked;
    return booked;
  }

  private ContainerRequest useRows(FiCaSchedulerNode node, NodeType locality, ResourceRequest any) {
    any.setNumContainers(any.getNumContainers() - 1);
    return new Receipt(switch (locality) {
      case NODE_LOCAL -> List.of(useRow(node.getNodeName()), useRow(node.getRackName()), any);
      case RACK_LOCAL -> List.of(useRow(node.getRackName()), any);
      case OFF_SWITCH -> List.of(any);
    });
  }

  private ResourceRequest useRow(String place) {
    Map<String, ResourceRequest> rows = ask.rows().getResourceRequests();
    ResourceRequest row = rows.get(place);
    row.setNumContainers(row.getNumContainers() - 1);
    if (row.getNumContainers() == 0) {
      rows.remove(place);
    }
    return row;
  }

  @Override
  public void close() {
    try {
      if (uncharged > 0) {
        Resource total = Resources.multiply(ask.size(), uncharged);
        leaf.getMetrics().allocateResources(ask.partition(), attempt.getUser(), uncharged, ask.size(), true);
        attempt.getAppAttemptResourceUsage().decPending(ask.partition(), total);
        attempt.getAppAttemptResourceUsage().incUsed(ask.partition(), total);
        accounts.chargePending(attempt, ask.partition(), total, uncharged);
      }
      if (last != null) {
        leaf.getOrderingPolicy().containerAllocated(attempt, last);
        SchedulerHealth health = scheduler.getSchedulerHealth();
        health.updateAllocation(last.getCreationTime(), last.getNodeId(), last.getContainerId(), leaf.getQueuePath());
      }
    } finally {
      attempt.getWriteLock().unlock();
    }
  }

  /** The rows that Hadoop asks for again if a container ends before its app has it. Few do, so they are copied late. */
  private static final class Receipt extends ContainerRequest {
    Receipt(List<ResourceRequest> rows) {
      super(rows);
    }

    @Override
    public List<ResourceRequest> getResourceRequests() {
      List<ResourceRequest> copies = new ArrayList<>();
      for (ResourceRequest row : super.getResourceRequests()) {
        ResourceRequest copy = ResourceRequest.clone(row);
        copy.setNumContainers(1);
        copies.add(copy);
      }
      return copies;
    }
  }
}
