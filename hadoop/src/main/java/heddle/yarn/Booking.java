package heddle.yarn;

import java.util.List;
import java.util.stream.IntStream;
import org.apache.hadoop.yarn.api.records.ContainerStatus;
import org.apache.hadoop.yarn.api.records.NodeId;
import org.apache.hadoop.yarn.api.records.NodeState;
import org.apache.hadoop.yarn.api.records.ResourceRequest;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainerEventType;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.NodeType;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.SchedulerApplicationAttempt;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.SchedulerUtils;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacityScheduler;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.HeddleReleases;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.SchedulingMode;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.common.ContainerAllocationProposal;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.common.PendingAsk;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.common.ResourceCommitRequest;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.common.SchedulerContainer;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.common.fica.FiCaSchedulerApp;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.common.fica.FiCaSchedulerNode;
import org.apache.hadoop.yarn.util.resource.Resources;

/**
 * Enters one turn's decisions in Hadoop's books. Those may have changed since the engine was told of them, so each
 * placement is checked again. One that fails is refused: the engine gets it back, and hears afresh of its app and node.
 */
final class Booking {
  /** About this many decisions are booked at a time, so that Hadoop's events never wait long for the lock. */
  private static final int CHUNK = 4096;

  private final CapacityScheduler scheduler;
  private final Mirror mirror;
  private final Inbox inbox;
  private final Decisions decisions;
  private final boolean isGrouped;
  private int next;
  private int fulfilled;

  int booked;
  int refused;

  Booking(CapacityScheduler scheduler, Mirror mirror, Inbox inbox, Decisions decisions, boolean isGrouped) {
    this.scheduler = scheduler;
    this.mirror = mirror;
    this.inbox = inbox;
    this.decisions = decisions;
    this.isGrouped = isGrouped;
  }

  boolean isDone() {
    return next == decisions.size();
  }

  /** The caller holds the scheduler's lock. */
  void bookChunk() {
    for (NodeId id : inbox.notedNodes()) {
      MirroredNode node = mirror.nodes.get(id);
      if (node != null) {
        node.isGone = scheduler.getNode(id) != node.hadoop;
      }
    }
    for (int limit = next + CHUNK; !isDone() && next < limit; ) {
      int start = next;
      next = Math.min(decisions.endOfRun(start), start + CHUNK);
      if (decisions.kind(start) == Decisions.Kind.UNRESERVE) {
        IntStream.range(start, next).forEach(this::unreserve);
      } else {
        place(start, next);
      }
    }
    mirror.accounts.post(scheduler);
    if (isDone() && booked > 0) {
      scheduler.getSchedulerHealth().updateSchedulerAllocationCounts(booked);
      scheduler.getSchedulerHealth().updateSchedulerFulfilledReservationCounts(fulfilled);
    }
  }

  private void unreserve(int index) {
    Placed container = mirror.containers.unreserved(decisions.id(index));
    if (container == null) {
      return;
    }
    FiCaSchedulerApp attempt = scheduler.getCurrentAttemptForContainer(container.getContainerId());
    if (attempt != null) {
      ContainerStatus status =
          SchedulerUtils.createAbnormalContainerStatus(container.getContainerId(), SchedulerUtils.UNRESERVED_CONTAINER);
      HeddleReleases.release(scheduler, attempt, container, status, RMContainerEventType.RELEASED);
      mirror.accounts.touch(attempt, container.getNodeLabelExpression());
    }
  }

  private void place(int start, int end) {
    MirroredApp app = mirror.apps.get(decisions.app(start));
    Ask ask = app.asks.get(decisions.ask(start));
    if (isGrouped && decisions.kind(start) == Decisions.Kind.ALLOCATE) {
      try (Group group = new Group(scheduler, mirror.accounts, app.attempt, ask)) {
        place(start, end, app, ask, (index, node) -> group.add(node, decisions.locality(index)));
      }
    } else {
      // Hadoop's commit takes the queues' locks, which go before the app's. This keeps allocate calls out instead.
      synchronized (app.attempt.getAppSchedulingInfo()) {
        place(start, end, app, ask, (index, node) -> commit(index, app.attempt, ask, node));
      }
    }
  }

  /** Books one placement, and returns its container, or null if Hadoop will not have it. */
  private interface Entry {
    Placed make(int index, MirroredNode node);
  }

  private void place(int start, int end, MirroredApp app, Ask ask, Entry entry) {
    boolean isAllocation = decisions.kind(start) == Decisions.Kind.ALLOCATE;
    boolean isWanted = isWanted(app, ask);
    for (int index = start; index < end; index++) {
      MirroredNode node = mirror.nodes.get(decisions.node(index));
      boolean fits = isWanted && isOpen(node) && (!isAllocation || fits(ask, node.hadoop, decisions.locality(index)));
      Placed container = fits ? entry.make(index, node) : null;
      if (container == null) {
        refused++;
        mirror.commands.release(decisions.id(index));
        app.hasStaleAsks = true;
        inbox.app(app.hadoopId);
        inbox.node(node.hadoop.getNodeID());
      } else if (isAllocation) {
        booked++;
        fulfilled += decisions.fulfils(index) ? 1 : 0;
        container.holding = new MirroredNode.Holding(decisions.id(index), app.id, ask.size());
      } else {
        mirror.containers.reserved(decisions.id(index), container);
      }
    }
  }

  private boolean isWanted(MirroredApp app, Ask ask) {
    PendingAsk now = ask.rows().getPendingAsk(ResourceRequest.ANY);
    return !app.attempt.isStopped()
        && scheduler.getApplicationAttempt(app.attempt.getApplicationAttemptId()) == app.attempt
        && app.attempt.getQueue() == app.queue
        && app.attempt.getAppPlacementAllocator(ask.key()) == ask.rows()
        && now.getPerAllocationResource().equals(ask.size())
        && ask.rows().getPrimaryRequestedNodePartition().equals(ask.partition());
  }

  private boolean isOpen(MirroredNode node) {
    return !node.isGone
        && node.hadoop.getRMNode().getState() == NodeState.RUNNING
        && node.hadoop.getPartition().equals(node.partition)
        && node.hadoop.getReservedContainer() == null;
  }

  private boolean fits(Ask ask, FiCaSchedulerNode node, NodeType locality) {
    return ask.rows().canAllocate(locality, node)
        && Resources.fitsIn(scheduler.getResourceCalculator(), ask.size(), node.getUnallocatedResource());
  }

  /** Books by Hadoop's own commit. */
  private Placed commit(int index, FiCaSchedulerApp attempt, Ask ask, MirroredNode mirrored) {
    Placed container = new Placed(null, attempt, ask, mirrored, scheduler.getRMContext());
    FiCaSchedulerNode node = mirrored.hadoop;
    boolean isAllocation = decisions.kind(index) == Decisions.Kind.ALLOCATE;
    if (isAllocation) {
      attempt.updateAMContainerDiagnostics(SchedulerApplicationAttempt.AMState.ASSIGNED, null);
    }
    SchedulingMode mode = node.getPartition().equals(ask.partition())
        ? SchedulingMode.RESPECT_PARTITION_EXCLUSIVITY
        : SchedulingMode.IGNORE_PARTITION_EXCLUSIVITY;
    NodeType locality = decisions.locality(index);
    var placed = new SchedulerContainer<>(attempt, node, container, node.getPartition(), isAllocation);
    var proposal = List.of(new ContainerAllocationProposal<>(placed, null, null, locality, locality, mode, ask.size()));
    var request = new ResourceCommitRequest<>(isAllocation ? proposal : null, isAllocation ? null : proposal, null);
    // Hadoop checks no limit when it fulfils a reservation either.
    if (isGrouped || decisions.fulfils(index)) {
      return attempt.apply(scheduler.getClusterResource(), request, true) ? container : null;
    }
    if (isAllocation) {
      attempt.incUnconfirmedRes(ask.size());
    }
    return scheduler.tryCommit(scheduler.getClusterResource(), request, true) ? container : null;
  }
}
