package heddle.yarn.bench;

import heddle.yarn.Bridge;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.IntFunction;
import java.util.stream.Stream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.yarn.api.records.ApplicationAttemptId;
import org.apache.hadoop.yarn.api.records.NodeId;
import org.apache.hadoop.yarn.api.records.ResourceRequest;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainer;
import org.apache.hadoop.yarn.server.resourcemanager.rmnode.RMNode;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.QueueMetrics;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.HeddleScheduler;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.NodeUpdateSchedulerEvent;

/** One workload on one fresh scheduler. */
final class Run implements AutoCloseable {
  /** The two shares are of the containers that were timed, and of the cluster at the end. */
  record Result(double perSecond, double nodeLocal, double vcoresUsed, long refused) {}

  private static final int CHURN_BATCH = 1_000;
  private static final Duration STALL = Duration.ofSeconds(20);

  private final Workload workload;
  private final Contender contender;
  private final Rig rig;
  /** Null for the stock scheduler. */
  private final Bridge bridge;
  private final List<RMNode> nodes = new ArrayList<>();
  private final Map<NodeId, Integer> nodeNumbers = new HashMap<>();
  private int beats;

  Run(Workload workload, Contender contender, Map<String, String> settings) throws IOException {
    this.workload = workload;
    this.contender = contender;
    Configuration conf = Workload.startingConfiguration();
    settings.forEach(conf::set);
    rig = new Rig(contender.create(conf), conf, fatal -> Bench.exit(1, fatal.getExplanation()));
    bridge = rig.scheduler instanceof HeddleScheduler heddle ? heddle.getBridge() : null;
    for (int n = 0; n < workload.nodes(); n++) {
      nodes.add(rig.addNode("n" + n, 1, Workload.rack(n), Workload.NODE_SIZE));
      nodeNumbers.put(nodes.get(n).getNodeID(), n);
    }
    workload.addQueues(conf);
    rig.scheduler.reinitialize(conf, rig.scheduler.getRMContext());
  }

  Result measure() throws InterruptedException {
    boolean churns = workload.scenario() == Workload.Scenario.CHURN;
    int backlog = workload.tasksPerApp() * Workload.BACKLOG;
    Runnable older = workload.scenario() == Workload.Scenario.BLOCKED ? addApps(Workload::olderUser, backlog) : null;
    Runnable sendAsks = addApps(Workload::user, churns ? backlog : workload.tasksPerApp());
    if (churns || older != null) {
      rig.holding(churns ? sendAsks : older);
    }
    settle(churns || older != null ? nodes.stream() : Stream.empty());
    QueueMetrics metrics = rig.scheduler.getRootQueueMetrics();
    rig.allocations.set(0);
    System.gc();

    long start = System.nanoTime();
    if (!churns) {
      sendAsks.run();
    }
    placeAll(churns);
    double seconds = (System.nanoTime() - start) / 1e9;

    int placed = rig.allocations.get();
    List<String> differences = bridge == null ? List.of() : bridge.audit();
    if (!differences.isEmpty()) {
      throw new IllegalStateException("the books differ in " + differences.size() + " places: " + differences.get(0));
    }
    if (bridge != null && bridge.counters().booked() != metrics.getAggregateAllocatedContainers()) {
      throw new IllegalStateException("Hadoop has booked containers that Heddle has not placed");
    }
    return new Result(placed / seconds, metrics.getAggregateNodeLocalContainersAllocated() / (double) placed,
        metrics.getAllocatedVirtualCores() / (double) rig.scheduler.getClusterResource().getVirtualCores(),
        bridge == null ? 0 : bridge.counters().refused());
  }

  /** Adds the apps and builds their asks, and returns what sends those. */
  private Runnable addApps(IntFunction<String> user, int tasks) {
    Map<ApplicationAttemptId, List<ResourceRequest>> asks = new LinkedHashMap<>();
    for (int app = 0; app < workload.apps(); app++) {
      asks.put(rig.addApp(workload.queue(app), user.apply(app)), workload.ask(app, tasks));
    }
    return () -> asks.forEach(rig::ask);
  }

  private void placeAll(boolean churns) throws InterruptedException {
    int wanted = workload.tasksPerApp() * workload.apps();
    long lastProgress = System.nanoTime();
    for (int placed = 0; rig.allocations.get() < wanted; ) {
      if (rig.allocations.get() > placed) {
        placed = rig.allocations.get();
        lastProgress = System.nanoTime();
      } else if (System.nanoTime() - lastProgress > STALL.toNanos()) {
        throw new IllegalStateException("it has stalled at " + placed + " containers: the rest pass a limit");
      }
      if (churns) {
        settle(completeOldest());
      } else {
        advance();
      }
    }
    // The last containers are counted a moment before their queues hold them.
    settle(Stream.empty());
  }

  private void advance() throws InterruptedException {
    if (workload.scenario() == Workload.Scenario.HOTSPOT) {
      completeOnHotNodes();
    }
    switch (contender) {
      case HEARTBEAT, GREEDY -> heartbeat(nodes.get(beats++ % nodes.size()));
      case ASYNC, PLUGIN -> Thread.sleep(1);
    }
  }

  /** Returns the nodes that they ran on. */
  private Stream<RMNode> completeOldest() {
    List<NodeId> freed = new ArrayList<>();
    for (int i = 0; i < CHURN_BATCH && !rig.containers.isEmpty(); i++) {
      RMContainer container = rig.containers.remove();
      rig.complete(container);
      freed.add(container.getNodeId());
    }
    return freed.stream().map(nodeNumbers::get).distinct().map(nodes::get);
  }

  private void completeOnHotNodes() {
    for (RMContainer container; (container = rig.containers.poll()) != null; ) {
      if (nodeNumbers.get(container.getNodeId()) < workload.preferredNodes()) {
        rig.complete(container);
      }
    }
  }

  /** Waits until nothing more can be placed. The stock scheduler is offered just the nodes that may have room. */
  private void settle(Stream<RMNode> candidates) throws InterruptedException {
    if (bridge != null) {
      rig.awaitRest();
      return;
    }
    for (Deque<RMNode> open = new ArrayDeque<>(candidates.toList()); !open.isEmpty(); ) {
      RMNode node = open.remove();
      if (heartbeat(node)) {
        open.add(node);
      }
    }
  }

  /** Says whether it allocated anything. */
  private boolean heartbeat(RMNode node) {
    int before = rig.allocations.get();
    rig.scheduler.handle(new NodeUpdateSchedulerEvent(node));
    return rig.allocations.get() > before;
  }

  @Override
  public void close() {
    rig.close();
  }
}
