package heddle.yarn;

import java.io.IOException;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import org.apache.hadoop.yarn.server.resourcemanager.nodelabels.RMNodeLabelsManager;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.SchedulerApplication;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.SchedulerUtils;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.AbstractLeafQueue;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.AbstractParentQueue;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CSQueue;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacityScheduler;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacitySchedulerConfiguration;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.UserWeights;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.common.fica.FiCaSchedulerApp;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.policy.FairOrderingPolicy;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.policy.OrderingPolicy;
import org.apache.hadoop.yarn.util.resource.Resources;

/** Tells the engine of Hadoop's partitions and queues. The native library reads the queues in queues.rs. */
final class QueueMirror {
  private final CapacityScheduler scheduler;
  private final Commands commands;
  /** Whether each is exclusive. */
  private final Map<String, Boolean> partitions = new TreeMap<>(Map.of(RMNodeLabelsManager.NO_LABEL, true));
  /** The engine knows queues by number, so that no name is too long for it, and no leaf ever turns into a parent. */
  private Map<CSQueue, String> numbers = new IdentityHashMap<>();
  /** For each leaf that the engine has: the users that it has a weight for. */
  private final Map<CSQueue, Set<String>> weightedUsers = new IdentityHashMap<>();
  private long lastNumber;
  private Wire sent = new Wire();
  private boolean lacksPartition;

  QueueMirror(CapacityScheduler scheduler, Commands commands) {
    this.scheduler = scheduler;
    this.commands = commands;
  }

  Set<String> partitions() {
    return partitions.keySet();
  }

  Map<CSQueue, String> numbers() {
    return numbers;
  }

  /** Call this before a command names the partition. If its exclusivity has changed, the engine refuses that. */
  void declare(String partition) {
    if (partition.isEmpty()) {
      return;
    }
    Boolean known = partitions.get(partition);
    boolean isExclusive;
    try {
      isExclusive = scheduler.getRMContext().getNodeLabelManager().isExclusiveNodeLabel(partition);
    } catch (IOException labelIsGone) {
      isExclusive = known == null || known;
    }
    if (known == null || known != isExclusive) {
      partitions.put(partition, isExclusive);
      commands.addPartition(partition, isExclusive);
      lacksPartition = true;
    }
  }

  /** Whether the engine has the app's leaf, and its user's weight there. */
  boolean covers(SchedulerApplication<?> app) {
    AbstractLeafQueue leaf = (AbstractLeafQueue) app.getQueue();
    Set<String> users = weightedUsers.get(leaf);
    return users != null && (users.contains(app.getUser()) || !isWeighted(leaf, app.getUser()));
  }

  boolean lacksPartition() {
    return lacksPartition;
  }

  /** Sends the queues, unless they are as they were. It walks all queues, and all their users. */
  void sync() {
    CapacitySchedulerConfiguration conf = scheduler.getConfiguration();
    Wire wire = new Wire().number(conf.getNodeLocalityDelay()).number(conf.getRackLocalityAdditionalDelay());
    wire.flag(conf.getRackLocalityFullReset()).number(Settings.offerIntervalMillis(conf));
    wire.flag(conf.getReservationContinueLook()).flag(Settings.packs(conf)).names(partitions());
    weightedUsers.clear();
    Map<CSQueue, String> former = numbers;
    numbers = new IdentityHashMap<>();
    write(scheduler.getRootQueue(), wire, former);
    lacksPartition = false;
    if (!wire.saysTheSameAs(sent)) {
      commands.setQueues(wire);
      sent = wire;
    }
  }

  private void write(CSQueue queue, Wire wire, Map<CSQueue, String> former) {
    String number = former.computeIfAbsent(queue, own -> own.getParent() == null ? "root" : "q" + ++lastNumber);
    numbers.put(queue, number);
    wire.name(number).number(queue.getPriority().getPriority());
    for (String partition : partitions()) {
      boolean isOpen = SchedulerUtils.checkQueueLabelExpression(queue.getAccessibleNodeLabels(), partition, null);
      wire.amounts(isOpen ? queue.getEffectiveCapacity(partition) : Resources.none());
      wire.amounts(isOpen ? queue.getEffectiveMaxCapacity(partition) : Resources.none());
    }
    wire.flag(queue instanceof AbstractLeafQueue);
    if (queue instanceof AbstractLeafQueue leaf) {
      writeLeaf(leaf, wire);
      return;
    }
    String order = ((AbstractParentQueue) queue).getQueueOrderingPolicy().getConfigName();
    List<CSQueue> children = queue.getChildQueues().stream().filter(QueueMirror::hasLeaves).toList();
    wire.flag(order.equals(CapacitySchedulerConfiguration.QUEUE_PRIORITY_UTILIZATION_ORDERING_POLICY));
    wire.number(children.size());
    children.forEach(child -> write(child, wire, former));
  }

  private void writeLeaf(AbstractLeafQueue leaf, Wire wire) {
    OrderingPolicy<FiCaSchedulerApp> order = leaf.getOrderingPolicy();
    wire.flag(order instanceof FairOrderingPolicy);
    wire.flag(order instanceof FairOrderingPolicy<?> fair && fair.getSizeBasedWeight());
    // Hadoop gives a weight only for a name, so the users with no app here go without.
    Set<String> users = new TreeSet<>(leaf.getUsersManager().getUsers().keySet());
    users.removeIf(user -> !isWeighted(leaf, user));
    wire.fraction(leaf.getUserLimit()).fraction(leaf.getUserLimitFactor()).number(users.size());
    users.forEach(user -> wire.name(user).fraction(leaf.getUserWeights().getByUser(user)));
    weightedUsers.put(leaf, users);
  }

  private static boolean isWeighted(AbstractLeafQueue leaf, String user) {
    return leaf.getUserWeights().getByUser(user) != UserWeights.DEFAULT_WEIGHT;
  }

  /** The engine would take a parent with no children for a leaf. */
  private static boolean hasLeaves(CSQueue queue) {
    return queue instanceof AbstractLeafQueue || queue.getChildQueues().stream().anyMatch(QueueMirror::hasLeaves);
  }
}
