package heddle.yarn;

import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainer;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.ResourceUsage;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.SchedulerApplication;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.AbstractParentQueue;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CSQueue;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacityScheduler;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.common.fica.FiCaSchedulerApp;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.common.fica.FiCaSchedulerNode;
import org.apache.hadoop.yarn.util.resource.DefaultResourceCalculator;
import org.apache.hadoop.yarn.util.resource.Resources;

/**
 * Compares Hadoop's books with the engine's, which the native library writes in reports.rs. Every amount comes from
 * Hadoop's own accounts: the mirror lends only its numbers for nodes, queues and apps.
 */
final class Audit {
  /** What a line is about in Hadoop's words, and its value. */
  private record Line(String subject, String value) {}

  private final CapacityScheduler scheduler;
  private final Mirror mirror;
  private final Map<String, Line> lines = new TreeMap<>();
  /** By queue and partition: what apps wait for while Hadoop gives them nothing, which the engine is not told. */
  private final Map<List<String>, Resource> withheld = new HashMap<>();

  Audit(CapacityScheduler scheduler, Mirror mirror) {
    this.scheduler = scheduler;
    this.mirror = mirror;
  }

  List<String> differences(Map<String, String> engine) {
    scheduler.getAllNodes().forEach(this::readNode);
    scheduler.getSchedulerApplications().forEach(this::readApp);
    readQueue(scheduler.getRootQueue());
    List<String> differences = new ArrayList<>();
    lines.forEach((name, line) -> {
      String other = engine.remove(name);
      // The engine has no parents without leaves, and no partitions that nothing has named.
      if (!line.value().equals(other) && !(other == null && isEmptyQueue(name, line.value()))) {
        differences.add(name + " (" + line.subject() + "): Hadoop has " + line.value() + ", Heddle " + other);
      }
    });
    engine.forEach((name, value) -> {
      if (!isEmptyQueue(name, value)) {
        differences.add(name + ": Hadoop has no such thing, Heddle " + value);
      }
    });
    return differences;
  }

  private static boolean isEmptyQueue(String name, String value) {
    return name.startsWith("queue ") && value.matches("[0 ]+");
  }

  private void readNode(FiCaSchedulerNode node) {
    MirroredNode known = mirror.nodes.get(node.getNodeID());
    String name = "node " + (known == null ? node.getNodeID() : known.id);
    RMContainer reservation = node.getReservedContainer();
    put(name + " free", node.getNodeID(), counted(node.getUnallocatedResource()));
    put(name + " containers", node.getNodeID(), nonEmpty(node.getCopiedListOfRunningContainers()));
    put(name + " reserved for", node.getNodeID(),
        reservation == null ? Commands.NO_APP : mirror.apps.idOf(reservation.getContainerId()));
  }

  private void readApp(ApplicationId id, SchedulerApplication<FiCaSchedulerApp> app) {
    MirroredApp known = mirror.apps.get(id);
    String name = "app " + (known == null ? id : known.id);
    FiCaSchedulerApp attempt = app.getCurrentAppAttempt();
    ResourceUsage usage = attempt == null ? new ResourceUsage() : attempt.getAppAttemptResourceUsage();
    boolean isActive = AppMirror.activeAttempt(app) != null;
    put(name + " queue", id, mirror.queues.numbers().get((CSQueue) app.getQueue()));
    put(name + " containers", id, attempt == null ? 0 : nonEmpty(attempt.getLiveContainers()));
    put(name + " used", id, counted(usage.getAllUsed()));
    put(name + " pending", id, counted(isActive ? usage.getAllPending() : Resources.none()));
    if (!isActive && attempt != null) {
      attempt.getTotalPendingRequestsPerPartition().forEach((partition, pending) -> {
        for (CSQueue queue = attempt.getCSLeafQueue(); queue != null; queue = queue.getParent()) {
          withheld.merge(List.of(queue.getQueuePath(), partition), pending, Resources::add);
        }
      });
    }
  }

  private void readQueue(CSQueue queue) {
    ResourceUsage usage = queue.getQueueResourceUsage();
    String path = queue.getQueuePath();
    Set<String> partitions = new HashSet<>(mirror.queues.partitions());
    partitions.addAll(usage.getExistingNodeLabels());
    for (String partition : partitions) {
      String name = "queue " + mirror.queues.numbers().getOrDefault(queue, path) + " [" + partition + "]";
      Resource unsent = withheld.getOrDefault(List.of(path, partition), Resources.none());
      put(name + " used", path, counted(Resources.subtract(usage.getUsed(partition), usage.getReserved(partition))));
      put(name + " reserved", path, counted(usage.getReserved(partition)));
      put(name + " pending", path, counted(Resources.subtract(usage.getPending(partition), unsent)));
    }
    if (queue instanceof AbstractParentQueue) {
      queue.getChildQueues().forEach(this::readQueue);
    }
  }

  private void put(String name, Object subject, Object value) {
    lines.put(name, new Line(subject.toString(), String.valueOf(value)));
  }

  private static long nonEmpty(Collection<RMContainer> containers) {
    return containers.stream().filter(container -> !Resources.isNone(container.getAllocatedResource())).count();
  }

  /** The engine keeps only what the calculator counts. */
  private String counted(Resource amounts) {
    if (scheduler.getResourceCalculator() instanceof DefaultResourceCalculator) {
      return amounts.getMemorySize() + " 0";
    }
    return Stream.of(amounts.getResources()).map(type -> "" + type.getValue()).collect(Collectors.joining(" "));
  }
}
