package heddle.yarn.bench;

import java.lang.reflect.Proxy;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.metrics2.lib.DefaultMetricsSystem;
import org.apache.hadoop.net.NodeBase;
import org.apache.hadoop.yarn.api.records.ApplicationAttemptId;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.ContainerState;
import org.apache.hadoop.yarn.api.records.ContainerStatus;
import org.apache.hadoop.yarn.api.records.NodeId;
import org.apache.hadoop.yarn.api.records.NodeState;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.ResourceRequest;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.event.Dispatcher;
import org.apache.hadoop.yarn.event.Event;
import org.apache.hadoop.yarn.event.EventHandler;
import org.apache.hadoop.yarn.server.resourcemanager.RMContextImpl;
import org.apache.hadoop.yarn.server.resourcemanager.RMFatalEvent;
import org.apache.hadoop.yarn.server.resourcemanager.ahs.RMApplicationHistoryWriter;
import org.apache.hadoop.yarn.server.resourcemanager.metrics.NoOpSystemMetricPublisher;
import org.apache.hadoop.yarn.server.resourcemanager.nodelabels.NullRMNodeLabelsManager;
import org.apache.hadoop.yarn.server.resourcemanager.nodelabels.RMNodeLabelsManager;
import org.apache.hadoop.yarn.server.resourcemanager.placement.PlacementManager;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.RMApp;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.ContainerAllocationExpirer;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainer;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainerEvent;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainerEventType;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainerState;
import org.apache.hadoop.yarn.server.resourcemanager.rmnode.RMNode;
import org.apache.hadoop.yarn.server.resourcemanager.rmnode.RMNodeImpl;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.ContainerUpdates;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.QueueMetrics;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacityScheduler;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.HeddleScheduler;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.constraint.AllocationTagsManager;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.AppAddedSchedulerEvent;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.AppAttemptAddedSchedulerEvent;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.NodeAddedSchedulerEvent;
import org.apache.hadoop.yarn.server.resourcemanager.security.NMTokenSecretManagerInRM;
import org.apache.hadoop.yarn.server.resourcemanager.security.RMContainerTokenSecretManager;

/** A scheduler alone: no RPC, and nobody to handle the events that it sends. */
public final class Rig implements AutoCloseable {
  /** The scheduler looks each app up in the ResourceManager, and needs nothing from it. */
  private static final RMApp BARE_APP = (RMApp) Proxy.newProxyInstance(RMApp.class.getClassLoader(),
      new Class<?>[] {RMApp.class}, (app, method, args) -> method.getReturnType() == Map.class ? Map.of() : null);

  public final CapacityScheduler scheduler;
  /** Each container that the scheduler has made, oldest first, until it is taken from here. */
  public final java.util.Queue<RMContainer> containers = new ConcurrentLinkedQueue<>();
  public final AtomicInteger allocations = new AtomicInteger();

  private final RMContextImpl context;
  private volatile boolean isHeld;
  private int lastApp;

  /** Starts the scheduler. Whatever would be a fatal event goes to {@code onFatal}. */
  public Rig(CapacityScheduler scheduler, Configuration conf, Consumer<RMFatalEvent> onFatal) {
    this.scheduler = scheduler;
    // No node then counts as silent.
    conf.setLong(YarnConfiguration.RM_NM_HEARTBEAT_INTERVAL_MS, 3_600_000);
    QueueMetrics.clearQueueMetrics();
    DefaultMetricsSystem.shutdown();
    DefaultMetricsSystem.setMiniClusterMode(true);
    Dispatcher dispatcher = new Discard(onFatal);
    var containerTokens = new RMContainerTokenSecretManager(conf);
    var nodeTokens = new NMTokenSecretManagerInRM(conf);
    containerTokens.rollMasterKey();
    nodeTokens.rollMasterKey();
    context = new RMContextImpl(dispatcher, new ContainerAllocationExpirer(dispatcher), null, null, null, null,
        containerTokens, nodeTokens, null) {
      @Override
      public boolean isWorkPreservingRecoveryEnabled() {
        return true;
      }

      @Override
      public boolean isSchedulerReadyForAllocatingContainers() {
        return !isHeld;
      }
    };
    RMNodeLabelsManager labels = new NullRMNodeLabelsManager();
    labels.init(conf);
    context.setNodeLabelManager(labels);
    context.setYarnConfiguration(conf);
    context.setScheduler(scheduler);
    context.setQueuePlacementManager(new PlacementManager());
    context.setAllocationTagsManager(new AllocationTagsManager(context));
    context.setRMApplicationHistoryWriter(new RMApplicationHistoryWriter());
    context.setSystemMetricsPublisher(new NoOpSystemMetricPublisher() {
      @Override
      public void containerCreated(RMContainer container, long time) {
        containers.add(container);
        allocations.incrementAndGet();
      }
    });
    scheduler.setConf(conf);
    scheduler.setRMContext(context);
    scheduler.init(conf);
    scheduler.start();
  }

  @SuppressWarnings("rawtypes") // Hadoop's interface has them.
  private record Discard(Consumer<RMFatalEvent> onFatal) implements Dispatcher {
    @Override
    public EventHandler<Event> getEventHandler() {
      return event -> {
        if (event instanceof RMFatalEvent fatal) {
          onFatal.accept(fatal);
        }
      };
    }

    @Override
    public void register(Class<? extends Enum> type, EventHandler handler) {}
  }

  /** Makes changes while nothing is placed, as after a restart. */
  public void holding(Runnable changes) throws InterruptedException {
    awaitRest();
    isHeld = true;
    changes.run();
    isHeld = false;
  }

  /** Waits until the plug-in can place nothing more. The stock scheduler places only when it is driven. */
  public void awaitRest() throws InterruptedException {
    if (scheduler instanceof HeddleScheduler heddle && !heddle.getBridge().awaitRest(Duration.ofMinutes(5))) {
      throw new IllegalStateException("the plug-in has not come to rest");
    }
  }

  public RMNode addNode(String host, int port, String rack, Resource size) {
    NodeId id = NodeId.newInstance(host, port);
    RMNode node = new RMNodeImpl(id, context, host, port, 0, new NodeBase(host, rack), size, "3.5.0") {
      @Override
      public NodeState getState() {
        return NodeState.RUNNING;
      }
    };
    scheduler.handle(new NodeAddedSchedulerEvent(node));
    return node;
  }

  /** The app has no master. */
  public ApplicationAttemptId addApp(String queue, String user) {
    ApplicationAttemptId attempt = ApplicationAttemptId.newInstance(ApplicationId.newInstance(1, ++lastApp), 1);
    context.getRMApps().put(attempt.getApplicationId(), BARE_APP);
    scheduler.handle(new AppAddedSchedulerEvent(attempt.getApplicationId(), queue, user));
    scheduler.handle(new AppAttemptAddedSchedulerEvent(attempt, false));
    return attempt;
  }

  public void ask(ApplicationAttemptId app, List<ResourceRequest> rows) {
    scheduler.allocate(app, rows, null, List.of(), null, null, new ContainerUpdates());
  }

  /** Ends a container that its app has collected and run. */
  public void complete(RMContainer container) {
    if (container.getState() == RMContainerState.ALLOCATED) {
      container.handle(new RMContainerEvent(container.getContainerId(), RMContainerEventType.ACQUIRED));
    }
    end(container, RMContainerEventType.FINISHED);
  }

  /** If its app has yet to collect it, Hadoop asks for it again. */
  public void end(RMContainer container, RMContainerEventType cause) {
    ContainerStatus status = ContainerStatus.newInstance(container.getContainerId(), ContainerState.COMPLETE, "", 0);
    scheduler.completedContainer(container, status, cause);
  }

  @Override
  public void close() {
    scheduler.stop();
  }
}
