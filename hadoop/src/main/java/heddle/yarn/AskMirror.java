package heddle.yarn;

import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.ResourceBlacklistRequest;
import org.apache.hadoop.yarn.api.records.ResourceRequest;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.RMApp;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainer;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacityScheduler;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.placement.AppPlacementAllocator;
import org.apache.hadoop.yarn.server.scheduler.SchedulerRequestKey;

/**
 * Tells the engine of an app's asks and blacklist. Hadoop's counts can be sent as they stand, since each of the
 * engine's placements is booked or refused before the next turn.
 */
final class AskMirror {
  private final CapacityScheduler scheduler;
  private final Commands commands;
  private final QueueMirror queues;
  private final NodeMirror nodes;
  private final boolean mastersBorrow;

  AskMirror(CapacityScheduler scheduler, Commands commands, QueueMirror queues, NodeMirror nodes) {
    this.scheduler = scheduler;
    this.commands = commands;
    this.queues = queues;
    this.nodes = nodes;
    Configuration conf = scheduler.getRMContext().getYarnConfiguration();
    mastersBorrow = conf.getBoolean(YarnConfiguration.AM_ALLOW_NON_EXCLUSIVE_ALLOCATION, false);
  }

  void sync(MirroredApp app) {
    Map<Ask.Name, Ask> former = app.asks;
    app.asks = new HashMap<>();
    if (app.attempt != null) {
      app.attempt.getWriteLock().lock();
      try {
        syncBlacklist(app);
        for (SchedulerRequestKey key : app.attempt.getSchedulerKeys()) {
          send(app, key, former);
        }
      } finally {
        app.attempt.getWriteLock().unlock();
      }
    }
    former.keySet().stream().filter(name -> !app.asks.containsKey(name)).forEach(name -> commands.cancel(app.id, name));
    app.hasStaleAsks = false;
  }

  private void send(MirroredApp app, SchedulerRequestKey key, Map<Ask.Name, Ask> former) {
    AppPlacementAllocator<?> rows = app.attempt.getAppPlacementAllocator(key);
    ResourceRequest any = rows == null ? null : rows.getResourceRequests().get(ResourceRequest.ANY);
    if (any == null || !isCounted(any.getCapability())) {
      return;
    }
    Ask ask = new Ask(Ask.Name.of(key), key, rows, any.getCapability(), rows.getPrimaryRequestedNodePartition());
    app.asks.put(ask.name(), ask);
    // The rows that are not sent stay, so those of an ask that Hadoop has deleted meanwhile must go first.
    Ask known = former.get(ask.name());
    if (known != null && (known.rows() != rows || app.hasStaleAsks)) {
      commands.cancel(app.id, ask.name());
    }
    queues.declare(ask.partition());
    boolean borrows = mastersBorrow || !app.attempt.isWaitingForAMContainer();
    int start = commands.startAsk(app.id, ask, borrows, any.getNumContainers(), any.getRelaxLocality());
    ContainerId grown = key.getContainerToUpdate();
    commands.endAsk(start, grown == null ? sendRows(rows, any) : sendNodeOf(app.attempt.getRMContainer(grown)));
  }

  /** As in Hadoop, an increase of nothing that the calculator counts is never granted. */
  private boolean isCounted(Resource size) {
    return scheduler.getResourceCalculator().isAnyMajorResourceAboveZero(size);
  }

  private int sendRows(AppPlacementAllocator<?> rows, ResourceRequest any) {
    int sent = 0;
    for (Map.Entry<String, ResourceRequest> entry : rows.getResourceRequests().entrySet()) {
      ResourceRequest row = entry.getValue();
      if (row != any) {
        commands.row(entry.getKey(), row.getNumContainers(), row.getRelaxLocality());
        sent++;
        for (String alias : nodes.aliasesOf(entry.getKey())) {
          commands.row(alias, row.getNumContainers(), row.getRelaxLocality());
          sent++;
        }
      }
    }
    return sent;
  }

  /** An increase must be on its container's own node, and not just on that host. */
  private int sendNodeOf(RMContainer container) {
    MirroredNode node = container == null ? null : nodes.get(container.getNodeId());
    if (node == null) {
      return 0;
    }
    commands.row(node.name, 1, false);
    commands.row(node.hadoop.getRackName(), 1, false);
    return 2;
  }

  private void syncBlacklist(MirroredApp app) {
    Set<String> places =
        app.attempt.isWaitingForAMContainer() ? barredToMaster(app) : app.attempt.getBlacklistedNodes();
    places.addAll(places.stream().flatMap(place -> nodes.aliasesOf(place).stream()).toList());
    places.remove(ResourceRequest.ANY);
    if (!places.equals(app.blacklist)) {
      app.blacklist = places;
      commands.setBlacklist(app.id, places);
    }
  }

  /** The scheduler cannot list these, but the attempt knows the hosts that its masters have failed on. */
  private Set<String> barredToMaster(MirroredApp app) {
    Set<String> hosts = new HashSet<>();
    RMApp rmApp = scheduler.getRMContext().getRMApps().get(app.hadoopId);
    if (rmApp != null) {
      ResourceBlacklistRequest failures = rmApp.getCurrentAppAttempt().getAMBlacklistManager().getBlacklistUpdates();
      hosts.addAll(failures.getBlacklistAdditions());
      hosts.addAll(failures.getBlacklistRemovals());
      hosts.removeIf(host -> !app.attempt.isPlaceBlacklisted(host));
    }
    return hosts;
  }
}
