package heddle.proof;

import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.File;
import java.io.IOException;
import java.io.Reader;
import java.lang.reflect.UndeclaredThrowableException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.PrivilegedExceptionAction;
import java.util.ArrayDeque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Queue;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.protocolrecords.GetNewApplicationRequest;
import org.apache.hadoop.yarn.api.protocolrecords.SubmitApplicationRequest;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.ApplicationSubmissionContext;
import org.apache.hadoop.yarn.api.records.ContainerLaunchContext;
import org.apache.hadoop.yarn.api.records.NodeId;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.exceptions.ApplicationAttemptNotFoundException;
import org.apache.hadoop.yarn.exceptions.YarnException;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.attempt.RMAppAttempt;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.attempt.RMAppAttemptEvent;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.attempt.RMAppAttemptEventType;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacityScheduler;
import org.apache.hadoop.yarn.util.Records;

/** Runs the workload on a ResourceManager in real time. One thread plays all clients, nodes and masters. */
public final class RealRun {
  private static final long HEARTBEAT_MS = Workload.SECOND_MS;
  /** Heartbeats are spread over this many ticks. */
  private static final int TICKS = 10;
  private static final long PATIENCE_MS = 3 * 3600 * Workload.SECOND_MS;

  private record Submitted(Workload.App app, long atMs, TaskWaits waits) {}

  private final Queue<RMAppAttempt> launches = new ConcurrentLinkedQueue<>();
  private final SocketlessResourceManager rm = new SocketlessResourceManager(launches::add);
  private final Map<NodeId, PretendNode> nodes = new TreeMap<>();
  private final Map<ApplicationId, Submitted> live = new HashMap<>();
  private final Map<RMAppAttempt, PretendMaster> masters = new HashMap<>();
  private final Map<String, QueueRecord> records = new TreeMap<>();
  private long startNanos;

  private RealRun() {}

  /** Arguments: the seed, the file for the figures, and perhaps a file of changed settings. */
  public static void main(String[] args) {
    try {
      YarnConfiguration conf = new YarnConfiguration();
      if (args.length > 2) {
        Properties changes = new Properties();
        try (Reader reader = Files.newBufferedReader(Path.of(args[2]))) {
          changes.load(reader);
        }
        changes.stringPropertyNames().forEach(key -> conf.set(key, changes.getProperty(key)));
      }
      Map<String, Figures> figures = new RealRun().run(conf, Workload.draw(Long.parseLong(args[0])));
      new ObjectMapper().writeValue(new File(args[1]), figures);
    } catch (Throwable e) {
      e.printStackTrace();
      // The ResourceManager's threads would keep the process alive.
      System.exit(1);
    }
    System.exit(0);
  }

  private Map<String, Figures> run(YarnConfiguration conf, List<Workload.App> apps)
      throws IOException, YarnException, InterruptedException {
    rm.init(conf);
    rm.start();
    for (int number = 1; number <= Workload.NODES; number++) {
      // Addresses, so that no name is looked up. Nothing connects to them.
      NodeId id = NodeId.newInstance("127.0.0." + number, 8041);
      nodes.put(id, new PretendNode(rm.getResourceTrackerService(), id));
    }
    apps.forEach(app -> records.putIfAbsent(app.queue(), new QueueRecord()));
    Queue<Workload.App> due = new ArrayDeque<>(apps);
    long firstMs = apps.get(0).submitMs();
    long sampledMs = 0;
    startNanos = System.nanoTime();
    for (long tick = 0; !due.isEmpty() || !live.isEmpty(); tick++) {
      Thread.sleep(Math.max(0, tick * HEARTBEAT_MS / TICKS - nowMs()));
      while (!due.isEmpty() && due.peek().submitMs() - firstMs <= nowMs()) {
        submit(due.remove());
      }
      while (!launches.isEmpty()) {
        launch(launches.remove());
      }
      heartbeat(tick);
      sampledMs = sampleUse(sampledMs);
      if (sampledMs > PATIENCE_MS) {
        throw new YarnException("these apps did not finish: " + live.keySet());
      }
    }
    // The log is whole once the ResourceManager has seen the last masters exit.
    for (int beat = 0; beat < 10 * TICKS; beat++) {
      Thread.sleep(HEARTBEAT_MS / TICKS);
      heartbeat(beat);
    }
    Map<String, Figures> figures = new TreeMap<>();
    for (var queue : records.entrySet()) {
      figures.put(queue.getKey(), queue.getValue().figures(sampledMs));
    }
    return figures;
  }

  private void submit(Workload.App app) throws IOException, YarnException, InterruptedException {
    ApplicationId id =
        rm.getClientRMService().getNewApplication(GetNewApplicationRequest.newInstance()).getApplicationId();
    ApplicationSubmissionContext context = Records.newRecord(ApplicationSubmissionContext.class);
    context.setApplicationId(id);
    context.setApplicationType(app.job().type());
    context.setMaxAppAttempts(YarnConfiguration.DEFAULT_RM_AM_MAX_ATTEMPTS);
    context.setQueue(app.queue());
    context.setResource(Resource.newInstance(Workload.MASTER_MB, 1));
    context.setAMContainerSpec(Records.newRecord(ContainerLaunchContext.class));
    live.put(id, new Submitted(app, nowMs(), new TaskWaits(records.get(app.queue()).taskWaitsMs)));
    PrivilegedExceptionAction<?> submission =
        () -> rm.getClientRMService().submitApplication(SubmitApplicationRequest.newInstance(context));
    UserGroupInformation.createRemoteUser(app.user()).doAs(submission);
  }

  private void launch(RMAppAttempt attempt) {
    Submitted own = live.get(attempt.getAppAttemptId().getApplicationId());
    if (attempt.getAppAttemptId().getAttemptId() == 1) {
      records.get(own.app.queue()).startWaitsMs.add(nowMs() - own.atMs);
    }
    masters.put(attempt, new PretendMaster(
        rm.getApplicationMasterService(), nodes, own.app, own.waits, attempt.getMasterContainer(), nowMs()));
    rm.getRMContext().getDispatcher().getEventHandler()
        .handle(new RMAppAttemptEvent(attempt.getAppAttemptId(), RMAppAttemptEventType.LAUNCHED));
  }

  private void heartbeat(long tick) throws IOException, YarnException, InterruptedException {
    int turn = 0;
    for (PretendNode node : nodes.values()) {
      if (turn++ % TICKS == tick % TICKS) {
        node.heartbeat();
      }
    }
    for (RMAppAttempt attempt : List.copyOf(masters.keySet())) {
      ApplicationId app = attempt.getAppAttemptId().getApplicationId();
      try {
        if (app.getId() % TICKS == tick % TICKS && !masters.get(attempt).heartbeat(nowMs())) {
          masters.remove(attempt);
          live.remove(app);
        }
      } catch (UndeclaredThrowableException e) {
        if (!(e.getCause() instanceof ApplicationAttemptNotFoundException)) {
          throw e;
        }
        masters.remove(attempt).die();
      }
    }
  }

  /** Reads Hadoop's own queue metrics, and returns the time. */
  private long sampleUse(long sinceMs) {
    CapacityScheduler scheduler = (CapacityScheduler) rm.getResourceScheduler();
    long nowMs = nowMs();
    records.forEach((path, own) -> own.use(scheduler.getQueue(path).getMetrics().getAllocatedMB(), sinceMs, nowMs));
    return nowMs;
  }

  private long nowMs() {
    return (System.nanoTime() - startNanos) / 1_000_000;
  }
}
