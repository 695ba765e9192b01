package heddle.yarn;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assertions.fail;

import heddle.yarn.bench.Rig;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.locks.LockSupport;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.yarn.api.records.ApplicationAttemptId;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.ResourceOption;
import org.apache.hadoop.yarn.api.records.ResourceRequest;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.exceptions.YarnException;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.RMAppState;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.attempt.RMAppAttemptState;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainer;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainerEventType;
import org.apache.hadoop.yarn.server.resourcemanager.rmnode.RMNode;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.QueueMetrics;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.ResourceUsage;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.AbstractLeafQueue;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.HeddleScheduler;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.AppAttemptRemovedSchedulerEvent;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.AppRemovedSchedulerEvent;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.NodeRemovedSchedulerEvent;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.NodeResourceUpdateSchedulerEvent;
import org.apache.hadoop.yarn.util.resource.DominantResourceCalculator;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Threads change Hadoop's books at random while the engine takes its turns. */
class RacesTest {
  private static final int STEPS_PER_ROUND = 1_200;
  /** A container's token needs an address, and these need no look-up. */
  private static final String HOST = "127.0.1.";
  private static final int HOSTS = 20;
  private static final List<String> LEAVES = List.of("a", "b", "c");
  private static final String QUEUES = "root.queues=p,c root.p.capacity=60 root.c.capacity=40 root.p.queues=a,b"
      + " root.p.a.capacity=50 root.p.b.capacity=50 user-limit-factor=3 minimum-user-limit-percent=30"
      + " root.c.ordering-policy=fair root.c.user-settings.u1.weight=2 maximum-am-resource-percent=0.05"
      + " resource-calculator=" + DominantResourceCalculator.class.getName();

  private final Configuration conf = new YarnConfiguration();
  private final List<ApplicationAttemptId> apps = new CopyOnWriteArrayList<>();
  private final List<RMNode> nodes = new ArrayList<>();
  private final List<String> fatalEvents = new CopyOnWriteArrayList<>();
  private Rig rig;
  private int lastPort;

  private static final class Stoppable extends HeddleScheduler {
    void whileStill(Runnable check) {
      writeLock.lock();
      try {
        check.run();
      } finally {
        writeLock.unlock();
      }
    }
  }

  @ParameterizedTest
  @CsvSource({"grouped, 1, 1", "grouped, 0, 2", "grouped, 2, 3", "checked, 1, 4"})
  void theBooksAgreeAfterwards(String booking, int workers, long seed) throws Exception {
    TestCluster.parse(QUEUES).forEach((key, value) -> conf.set(TestCluster.CAPACITY + key, value));
    conf.set(Settings.BOOKING, booking);
    conf.setInt(Settings.WORKERS, workers);
    Stoppable scheduler = new Stoppable();
    try (Rig started = new Rig(scheduler, conf, fatal -> fatalEvents.add(fatal.getExplanation()))) {
      rig = started;
      Random random = new Random(seed);
      for (int i = 0; i < HOSTS; i++) {
        addNode(random);
        addApp(random);
      }
      for (int round = 0; round < 5; round++) {
        Random other = new Random(random.nextLong());
        CompletableFuture<Void> masters = CompletableFuture.runAsync(() -> repeat(() -> ask(other)));
        repeat(() -> operate(random));
        masters.get();
        assertEquals(List.of(), fatalEvents);
        assertEquals(List.of(), scheduler.getBridge().audit());
        scheduler.whileStill(this::assertHadoopsAccountsAddUp);
      }
      assertTrue(scheduler.getBridge().counters().booked() > 500);
      assertEquals(0, scheduler.getBridge().counters().rebuilds());
    }
  }

  private static void repeat(Runnable step) {
    for (int i = 0; i < STEPS_PER_ROUND; i++) {
      step.run();
      LockSupport.parkNanos(20_000);
    }
  }

  private void assertHadoopsAccountsAddUp() {
    for (String leaf : LEAVES) {
      AbstractLeafQueue queue = (AbstractLeafQueue) rig.scheduler.getQueue(leaf);
      ResourceUsage usage = queue.getQueueResourceUsage();
      QueueMetrics metrics = queue.getMetrics();
      assertEquals(usage.getUsed().getMemorySize(), metrics.getAllocatedMB() + metrics.getReservedMB());
      assertEquals(usage.getPending().getMemorySize(), metrics.getPendingMB());
      assertEquals(queue.getNumContainers(), metrics.getAllocatedContainers() + metrics.getReservedContainers());
    }
  }

  private void addNode(Random random) {
    int host = random.nextInt(HOSTS);
    nodes.add(rig.addNode(HOST + host, ++lastPort, "/r" + host % 3, Resource.newInstance(8192, 6)));
  }

  private void addApp(Random random) {
    apps.add(rig.addApp(LEAVES.get(random.nextInt(LEAVES.size())), "u" + random.nextInt(3)));
  }

  private void ask(Random random) {
    Object[] present = apps.toArray();
    Priority priority = Priority.newInstance(random.nextInt(3));
    Resource size = Resource.newInstance(1024 * (1 + random.nextInt(4)), 1 + random.nextInt(2));
    int host = random.nextInt(HOSTS);
    List<String> places = random.nextBoolean() ? List.of("*") : List.of("*", "/r" + host % 3, HOST + host);
    List<ResourceRequest> rows = new ArrayList<>();
    for (String place : places) {
      rows.add(ResourceRequest.newInstance(priority, place, size, random.nextInt(6), random.nextInt(9) > 0, ""));
    }
    rig.ask((ApplicationAttemptId) present[random.nextInt(present.length)], rows);
  }

  private void operate(Random random) {
    try {
      switch (random.nextInt(60)) {
        case 0 -> {
          rig.scheduler.handle(new NodeRemovedSchedulerEvent(nodes.remove(random.nextInt(nodes.size()))));
          addNode(random);
        }
        case 1 -> {
          addApp(random);
          ApplicationAttemptId app = apps.remove(random.nextInt(apps.size()));
          rig.scheduler.handle(new AppAttemptRemovedSchedulerEvent(app, RMAppAttemptState.KILLED, false));
          rig.scheduler.handle(new AppRemovedSchedulerEvent(app.getApplicationId(), RMAppState.KILLED));
        }
        case 2 -> {
          ResourceOption size = ResourceOption.newInstance(Resource.newInstance(4096 << random.nextInt(3), 6), -1);
          rig.scheduler.handle(new NodeResourceUpdateSchedulerEvent(nodes.get(random.nextInt(nodes.size())), size));
        }
        case 3 -> {
          conf.setInt(TestCluster.CAPACITY + "root.p.maximum-capacity", 60 + random.nextInt(41));
          rig.scheduler.reinitialize(conf, rig.scheduler.getRMContext());
        }
        case 4 -> {
          ApplicationId app = apps.get(random.nextInt(apps.size())).getApplicationId();
          rig.scheduler.moveApplication(app, random.nextBoolean() ? "b" : "c");
        }
        case 5, 6, 7, 8, 9, 10 -> next().ifPresent(own -> rig.end(own, RMContainerEventType.KILL));
        default -> next().ifPresent(rig::complete);
      }
    } catch (IOException | YarnException e) {
      fail(e);
    }
  }

  private Optional<RMContainer> next() {
    return Optional.ofNullable(rig.containers.poll()).filter(container -> !container.completed());
  }
}
