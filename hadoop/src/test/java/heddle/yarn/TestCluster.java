package heddle.yarn;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assertions.fail;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.URI;
import java.net.URLConnection;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.io.IOUtils;
import org.apache.hadoop.metrics2.lib.DefaultMetricsSystem;
import org.apache.hadoop.service.Service;
import org.apache.hadoop.yarn.FileSystemBasedConfigurationProvider;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.ApplicationSubmissionContext;
import org.apache.hadoop.yarn.api.records.NodeId;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.client.api.YarnClient;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.exceptions.YarnException;
import org.apache.hadoop.yarn.server.MiniYARNCluster;
import org.apache.hadoop.yarn.server.api.protocolrecords.RefreshQueuesRequest;
import org.apache.hadoop.yarn.server.resourcemanager.AdminService;
import org.apache.hadoop.yarn.server.resourcemanager.RMContext;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.RMAppEvent;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.RMAppEventType;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.QueueMetrics;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacityScheduler;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacitySchedulerConfiguration;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.HeddleScheduler;

/**
 * A real ResourceManager and real NodeManagers of 4,096 MB and 8 vcores each, which talk by RPC on loopback. Closing it
 * asserts that the two ledgers agree, and that Heddle has placed every container.
 */
final class TestCluster implements AutoCloseable {
  static final String CAPACITY = CapacitySchedulerConfiguration.PREFIX;
  /** One queue, in which one user and any number of masters may take everything. */
  static final String ONE_QUEUE = "root.queues=default root.default.capacity=100 maximum-am-resource-percent=1";

  final MiniYARNCluster mini;
  final YarnClient client = YarnClient.createYarnClient();
  final Path folder;
  /** What closing expects of the counters, beside those two. A test that races a placement may set them. */
  boolean mayRefuse;
  int rebuilds;

  private final int nodes;
  private final List<Master> masters = new ArrayList<>();

  /** Each string holds KEY=VALUE words. The keys of {@code queues} lack the CapacityScheduler's prefix. */
  TestCluster(int nodes, String queues, String... site) throws IOException {
    this.nodes = nodes;
    folder = Files.createTempDirectory(Path.of("target").toAbsolutePath(), "cluster");
    writeQueues(queues);
    Configuration conf = defaults();
    Stream.of(site).forEach(settings -> parse(settings).forEach(conf::set));
    QueueMetrics.clearQueueMetrics();
    DefaultMetricsSystem.shutdown();
    // In one JVM, the nodes' web servers would take over the ResourceManager's pages.
    mini = new MiniYARNCluster(folder.getFileName().toString(), nodes, 1, 1, false);
    try {
      mini.init(conf);
      mini.start();
    } catch (RuntimeException e) {
      mini.stop();
      throw e;
    }
    client.init(mini.getConfig());
    client.start();
    await("every node is in", () -> scheduler().getNumClusterNodes() == nodes);
  }

  private Configuration defaults() throws IOException {
    Configuration conf = new YarnConfiguration();
    parse("""
        yarn.minicluster.use-rpc=true yarn.minicluster.fixed.ports=true yarn.nodemanager.bind-host=localhost
        yarn.resourcemanager.nodemanagers.heartbeat-interval-ms=100 yarn.scheduler.skip.node.multiplier=100
        yarn.resourcemanager.connect.retry-interval.ms=200 ipc.client.connect.retry.interval=100
        yarn.client.application-client-protocol.poll-interval-ms=20 yarn.nodemanager.sleep-delay-before-sigkill.ms=50
        yarn.nodemanager.disk-health-checker.enable=false yarn.scheduler.maximum-allocation-mb=4096
        yarn.nodemanager.process-kill-wait.ms=300 yarn.nodemanager.log.retain-seconds=0
        """).forEach(conf::set);
    conf.set(YarnConfiguration.RM_SCHEDULER, HeddleScheduler.class.getName());
    conf.set(YarnConfiguration.RM_CONFIGURATION_PROVIDER_CLASS, FileSystemBasedConfigurationProvider.class.getName());
    conf.set(YarnConfiguration.FS_BASED_RM_CONF_STORE, folder.toString());
    conf.set(YarnConfiguration.FS_NODE_LABELS_STORE_ROOT_DIR, folder.resolve("labels").toString());
    conf.set(YarnConfiguration.FS_RM_STATE_STORE_URI, folder.resolve("state").toString());
    conf.set("hadoop.tmp.dir", folder.resolve("tmp").toString());
    // They are fixed, so that a restarted ResourceManager is found again. All stay open until each is known.
    List<ServerSocket> sockets = new ArrayList<>();
    for (String service : List.of("", "scheduler.", "resource-tracker.", "admin.", "webapp.")) {
      sockets.add(0, new ServerSocket(0, 1, InetAddress.getLoopbackAddress()));
      conf.set(YarnConfiguration.RM_PREFIX + service + "address", "localhost:" + sockets.get(0).getLocalPort());
    }
    sockets.forEach(IOUtils::closeStream);
    return conf;
  }

  static Map<String, String> parse(String settings) {
    return Stream.of(settings.trim().split("\\s+")).map(word -> word.split("=", 2))
        .collect(Collectors.toMap(pair -> pair[0], pair -> pair[1], (earlier, later) -> later));
  }

  private void writeQueues(String queues) throws IOException {
    Configuration conf = new Configuration(false);
    parse(queues).forEach((key, value) -> conf.set(CAPACITY + key, value));
    try (OutputStream file = Files.newOutputStream(folder.resolve("capacity-scheduler.xml"))) {
      conf.writeXml(file);
    }
  }

  /** Edits capacity-scheduler.xml, and does as {@code yarn rmadmin -refreshQueues} does. */
  void refreshQueues(String queues) throws IOException, YarnException {
    writeQueues(queues);
    admin().refreshQueues(RefreshQueuesRequest.newInstance());
  }

  RMContext context() {
    return mini.getResourceManager().getRMContext();
  }

  AdminService admin() {
    return context().getRMAdminService();
  }

  CapacityScheduler scheduler() {
    return (CapacityScheduler) context().getScheduler();
  }

  Bridge bridge() {
    return ((HeddleScheduler) scheduler()).getBridge();
  }

  NodeId node(int index) {
    return mini.getNodeManager(index).getNMContext().getNodeId();
  }

  /** With its reservations, and in all partitions. */
  long usedMb(String queue) {
    return scheduler().getQueue(queue).getQueueResourceUsage().getAllUsed().getMemorySize();
  }

  /** Submits an app. With a command, its master is a container of 1,024 MB; without, the test is its master. */
  ApplicationId submit(String queue, String command, Consumer<ApplicationSubmissionContext> edit)
      throws IOException, YarnException {
    ApplicationSubmissionContext app = client.createApplication().getApplicationSubmissionContext();
    app.setQueue(queue);
    app.setUnmanagedAM(command == null);
    app.setAMContainerSpec(Master.running(command == null ? "true" : command));
    app.setResource(Resource.newInstance(1024, 1));
    edit.accept(app);
    return client.submitApplication(app);
  }

  Master master(String queue) throws IOException, YarnException {
    return register(submit(queue, null, app -> {}));
  }

  Master register(ApplicationId app) throws IOException, YarnException {
    masters.add(0, new Master(this, app));
    return masters.get(0);
  }

  /** The path is under the ResourceManager's web address. */
  String get(String path) throws IOException {
    String address = mini.getConfig().get(YarnConfiguration.RM_WEBAPP_ADDRESS);
    URLConnection connection = URI.create("http://" + address + path).toURL().openConnection(java.net.Proxy.NO_PROXY);
    connection.setRequestProperty("Accept", path.startsWith("/ws") ? "application/json" : "*/*");
    try (InputStream body = connection.getInputStream()) {
      return new String(body.readAllBytes(), StandardCharsets.UTF_8);
    }
  }

  JsonNode json(String path) throws IOException {
    return new ObjectMapper().readTree(get(path));
  }

  /** Waits until nothing more can be placed, and compares the books. */
  void settle() {
    await("nothing more can be placed", () -> bridge().awaitRest(Duration.ofSeconds(1)));
    assertEquals(List.of(), bridge().audit());
  }

  static void await(String what, Callable<Boolean> condition) {
    try {
      for (long start = System.nanoTime(); !condition.call(); Thread.sleep(20)) {
        assertTrue(System.nanoTime() - start < TimeUnit.SECONDS.toNanos(45), "timed out until " + what);
      }
    } catch (Exception e) {
      fail("while waiting until " + what, e);
    }
  }

  @Override
  public void close() {
    try {
      if (scheduler() instanceof HeddleScheduler) {
        settle();
        // Hadoop counts each new container under one of these, in any partition, and no recovered one.
        QueueMetrics root = scheduler().getRootQueueMetrics();
        long allocated = root.getAggregateNodeLocalContainersAllocated()
            + root.getAggregateRackLocalContainersAllocated() + root.getAggregateOffSwitchContainersAllocated();
        assertEquals(allocated, bridge().counters().booked(), "containers that Heddle placed");
        assertEquals(rebuilds, bridge().counters().rebuilds(), "rebuilds");
        assertTrue(mayRefuse || bridge().counters().refused() == 0, "Hadoop has refused a placement");
      }
    } finally {
      stop();
    }
  }

  /** Stops it with no checks. */
  void stop() {
    masters.forEach(Master::disconnect);
    client.stop();
    // Left to itself, the cluster would wait seconds for each node's apps, and for their masters.
    for (ApplicationId app : context().getRMApps().keySet()) {
      context().getDispatcher().getEventHandler().handle(new RMAppEvent(app, RMAppEventType.KILL, "the test is over"));
    }
    IntStream.range(0, nodes).mapToObj(mini::getNodeManager).parallel().forEach(Service::stop);
    mini.stopResourceManager(0);
    mini.stop();
  }
}
