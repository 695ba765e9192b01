package heddle.yarn;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assertions.fail;

import heddle.yarn.bench.Rig;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.yarn.api.records.ApplicationAttemptId;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.ResourceRequest;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.resourcemanager.rmnode.RMNode;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacityScheduler;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.HeddleScheduler;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.NodeUpdateSchedulerEvent;
import org.apache.hadoop.yarn.util.resource.DominantResourceCalculator;
import org.apache.hadoop.yarn.util.resource.ResourceUtils;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Each kind of setting reaches the engine: under contention, every app gets what the stock scheduler gives it. */
class RulesTest {
  private static final String BASE = "root.queues=a,b root.a.capacity=25 root.b.capacity=75 user-limit-factor=4"
      + " maximum-am-resource-percent=1 schedule-asynchronously.enable=false resource-calculator="
      + DominantResourceCalculator.class.getName();
  private static final String GPU = "yarn.io/gpu";

  @AfterAll
  static void forgetGpus() {
    ResourceUtils.resetResourceTypes(new YarnConfiguration());
  }

  @ParameterizedTest
  @ValueSource(strings = {
    "root.a.capacity=3w root.b.capacity=1w",
    "root.a.capacity=[memory=8192,vcores=8,yarn.io/gpu=8] root.b.capacity=[memory=57344,vcores=56,yarn.io/gpu=56]",
    "root.a.capacity=[memory=8192,vcores=8,yarn.io/gpu=2] root.b.capacity=[memory=8192,vcores=8,yarn.io/gpu=8]"
        + " root.a.maximum-capacity=[memory=32768,vcores=32,yarn.io/gpu=3]",
    "legacy-queue-mode.enabled=false root.a.capacity=[memory=24576,vcores=24,yarn.io/gpu=24] root.b.capacity=1w",
    "root.a.capacity=0 root.a.maximum-capacity=0 root.a.maximum-applications=9 root.b.capacity=100",
    "user-limit-factor=0.25",
    "user-limit-factor=-1 root.b.maximum-capacity=75 root.b.ordering-policy=fair",
    "minimum-user-limit-percent=10 root.b.user-settings.u1.weight=3",
    "root.b.max-parallel-apps=1",
    "root.ordering-policy=priority-utilization root.a.priority=1 root.a.capacity=50 root.b.capacity=50"
  })
  void appsGetWhatTheStockSchedulerGives(String queues) throws Exception {
    List<Long> stock = fill(CapacityScheduler::new, queues);
    assertTrue(stock.stream().anyMatch(used -> used > 0));
    assertEquals(stock, fill(HeddleScheduler::new, queues));
  }

  /** The GB that each of six apps holds at the end. */
  private static List<Long> fill(Supplier<CapacityScheduler> kind, String queues) throws InterruptedException {
    Configuration conf = new YarnConfiguration();
    TestCluster.parse(BASE + " " + queues).forEach((key, value) -> conf.set(TestCluster.CAPACITY + key, value));
    conf.set(YarnConfiguration.RESOURCE_TYPES, GPU);
    ResourceUtils.resetResourceTypes(conf);
    CapacityScheduler scheduler = kind.get();
    try (Rig rig = new Rig(scheduler, conf, fatal -> fail(fatal.getExplanation()))) {
      List<RMNode> nodes = IntStream.range(0, 4).mapToObj(n -> rig.addNode("n" + n, 1, "/r", size(16))).toList();
      List<ApplicationAttemptId> apps =
          IntStream.range(0, 6).mapToObj(app -> rig.addApp(app % 2 == 0 ? "a" : "b", "u" + app % 3)).toList();
      rig.holding(() -> apps.forEach(
          app -> rig.ask(app, List.of(ResourceRequest.newInstance(Priority.newInstance(1), "*", size(1), 40)))));
      for (int beat = 0; beat < 200; beat++) {
        scheduler.handle(new NodeUpdateSchedulerEvent(nodes.get(beat % nodes.size())));
      }
      rig.awaitRest();
      if (scheduler instanceof HeddleScheduler heddle) {
        assertEquals(List.of(), heddle.getBridge().audit());
      }
      return apps.stream().map(scheduler::getApplicationAttempt)
          .map(app -> app.getCurrentConsumption().getMemorySize() / 1024).toList();
    }
  }

  private static Resource size(int units) {
    return Resource.newInstance(1024L * units, units, Map.of(GPU, (long) units));
  }
}
