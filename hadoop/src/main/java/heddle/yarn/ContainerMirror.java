package heddle.yarn;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.NodeId;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainer;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacityScheduler;
import org.apache.hadoop.yarn.util.resource.Resources;

/** Tells the engine of the containers and reservations that Hadoop has ended, resized or recovered. */
final class ContainerMirror {
  private final CapacityScheduler scheduler;
  private final Commands commands;
  private final AppMirror apps;
  private final Set<NodeId> awaitedNodes;
  /** Kept until the engine says that each has ended. */
  private final Map<Long, MirroredNode.Reservation> reservations = new HashMap<>();
  private long lastAdopted;

  ContainerMirror(CapacityScheduler scheduler, Commands commands, AppMirror apps, Set<NodeId> awaitedNodes) {
    this.scheduler = scheduler;
    this.commands = commands;
    this.apps = apps;
    this.awaitedNodes = awaitedNodes;
  }

  void reserved(long id, Placed container) {
    MirroredNode node = container.node;
    node.reservation = new MirroredNode.Reservation(id, container);
    reservations.put(id, node.reservation);
  }

  /** Forgets a reservation that the engine has ended, and returns it if Hadoop still has it. */
  Placed unreserved(long id) {
    MirroredNode.Reservation reservation = reservations.remove(id);
    if (reservation == null || reservation.container().node.reservation != reservation) {
      return null;
    }
    Placed container = reservation.container();
    container.node.reservation = null;
    return container.node.hadoop.getReservedContainer() == container ? container : null;
  }

  void syncAll(MirroredNode node) {
    awaitedNodes.remove(node.hadoop.getNodeID());
    if (!node.isSchedulable) {
      awaitedNodes.add(node.hadoop.getNodeID());
    }
    List<RMContainer> containers = node.hadoop.getCopiedListOfRunningContainers();
    containers.addAll(node.adopted.keySet());
    containers.forEach(container -> syncHolding(node, container));
    syncReservation(node);
  }

  void sync(MirroredNode node, RMContainer container) {
    syncHolding(node, container);
    if (node.reservation != null) {
      syncReservation(node);
    }
  }

  private void syncReservation(MirroredNode node) {
    RMContainer present = node.hadoop.getReservedContainer();
    if (node.reservation != null && node.reservation.container() != present) {
      commands.release(node.reservation.id());
      node.reservation = null;
    }
    if (node.reservation == null && present != null) {
      // An earlier engine has made it.
      scheduler.killReservedContainer(present);
    }
  }

  private void syncHolding(MirroredNode node, RMContainer container) {
    ContainerId id = container.getContainerId();
    MirroredNode.Holding known = node.holdingOf(container);
    Resource size = container.getAllocatedResource();
    // A resize leaves an empty container on the node for a moment.
    boolean takesRoom = node.hadoop.isValidContainer(id) && !Resources.isNone(size);
    long app = takesRoom && scheduler.getRMContainer(id) != null ? apps.idOf(id) : Commands.NO_APP;
    if (takesRoom && app == Commands.NO_APP) {
      // Its queue has been credited, but its room stays taken until its node says that it has stopped.
      awaitedNodes.add(node.hadoop.getNodeID());
      // That heartbeat may have come just before it was awaited.
      takesRoom = node.hadoop.isValidContainer(id);
    }
    if (takesRoom && known != null && known.app() == app && known.size().equals(size)) {
      return;
    }
    if (known != null) {
      node.forget(container);
      commands.release(known.id());
    }
    if (takesRoom) {
      node.adopted.put(container, new MirroredNode.Holding(++lastAdopted, app, size));
      commands.adopt(lastAdopted, app, node.id, size);
    }
  }
}
