package heddle.yarn;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.hadoop.yarn.api.records.NodeId;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainer;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacityScheduler;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.common.fica.FiCaSchedulerNode;
import org.apache.hadoop.yarn.util.resource.Resources;

/** Tells the engine of Hadoop's nodes. */
final class NodeMirror {
  private final CapacityScheduler scheduler;
  private final Commands commands;
  private final QueueMirror queues;
  private final Map<NodeId, MirroredNode> byNodeId = new HashMap<>();
  private final List<MirroredNode> byId = new ArrayList<>();
  private final Deque<Integer> freeIds = new ArrayDeque<>();
  private final Set<String> names = new HashSet<>();
  /**
   * The engine's names are unique and Hadoop's are not: a host may run several NodeManagers, and a restarted one has
   * a new port while the old has yet to expire. By Hadoop's name, these are the engine's names for the later ones.
   */
  private final Map<String, List<String>> aliases = new HashMap<>();

  NodeMirror(CapacityScheduler scheduler, Commands commands, QueueMirror queues) {
    this.scheduler = scheduler;
    this.commands = commands;
    this.queues = queues;
  }

  MirroredNode get(NodeId node) {
    return byNodeId.get(node);
  }

  MirroredNode get(long id) {
    return byId.get((int) id);
  }

  /** Null if its node has gone. */
  MirroredNode of(RMContainer container) {
    return container instanceof Placed placed && isPresent(placed.node) ? placed.node : get(container.getNodeId());
  }

  /** One that was removed is not, nor is one of an earlier engine's. */
  private boolean isPresent(MirroredNode node) {
    return node.id < byId.size() && get(node.id) == node;
  }

  Collection<MirroredNode> all() {
    return byNodeId.values();
  }

  /** What else a place in an ask or a blacklist stands for. */
  List<String> aliasesOf(String place) {
    return aliases.isEmpty() ? List.of() : aliases.getOrDefault(place, List.of());
  }

  /** Whether Hadoop would offer it: it runs, and has not missed its heartbeats. */
  boolean isSchedulable(MirroredNode node) {
    return !CapacityScheduler.shouldSkipNodeSchedule(node.hadoop, scheduler, false);
  }

  /** Brings a node up to date, but not its containers. Says whether it has got an alias, which no ask has yet. */
  boolean sync(NodeId id) {
    FiCaSchedulerNode hadoop = scheduler.getNode(id);
    MirroredNode node = byNodeId.get(id);
    if (node != null && node.hadoop != hadoop) {
      remove(node);
      node = null;
    }
    if (hadoop == null) {
      return false;
    }
    queues.declare(hadoop.getPartition());
    boolean isNew = node == null;
    if (isNew) {
      node = add(hadoop);
    } else if (!node.capacity.equals(hadoop.getTotalResource()) || !node.partition.equals(hadoop.getPartition())) {
      node.capacity = Resources.clone(hadoop.getTotalResource());
      node.partition = hadoop.getPartition();
      commands.updateNode(node.id, node.capacity, node.partition);
    }
    if (node.isSchedulable != isSchedulable(node)) {
      node.isSchedulable = !node.isSchedulable;
      commands.setSchedulable(node.id, node.isSchedulable);
    }
    return isNew && !node.name.equals(hadoop.getNodeName());
  }

  private MirroredNode add(FiCaSchedulerNode hadoop) {
    if (freeIds.isEmpty()) {
      freeIds.add(byId.size());
      byId.add(null);
    }
    int id = freeIds.remove();
    String name = hadoop.getNodeName();
    if (!names.add(name)) {
      name += " " + id;
      aliases.computeIfAbsent(hadoop.getNodeName(), host -> new ArrayList<>()).add(name);
    }
    MirroredNode node = new MirroredNode(id, hadoop, name);
    byNodeId.put(hadoop.getNodeID(), node);
    byId.set(id, node);
    commands.addNode(id, node.capacity, node.partition, name, hadoop.getRackName());
    return node;
  }

  private void remove(MirroredNode node) {
    byNodeId.remove(node.hadoop.getNodeID());
    byId.set(node.id, null);
    freeIds.add(node.id);
    names.remove(node.name);
    aliases.computeIfPresent(
        node.hadoop.getNodeName(), (host, others) -> others.remove(node.name) && others.isEmpty() ? null : others);
    commands.removeNode(node.id);
  }
}
