package heddle.yarn;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.List;
import java.util.Map;
import org.apache.hadoop.util.ExitUtil;
import org.apache.hadoop.yarn.api.records.ApplicationAttemptId;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.ResourceRequest;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.event.AsyncDispatcher;
import org.apache.hadoop.yarn.exceptions.YarnException;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.HeddleScheduler;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.common.ApplicationSchedulingConfig;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.common.ResourceCommitRequest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class FaultsTest {
  public static final class Panicking extends HeddleScheduler {
    @Override
    protected boolean plantsPanic() {
      return true;
    }
  }

  public static final class Refusing extends HeddleScheduler {
    volatile boolean refuses = true;

    @Override
    @SuppressWarnings("rawtypes") // Hadoop's method has one.
    public boolean tryCommit(Resource cluster, ResourceCommitRequest request, boolean updatePending) {
      return !refuses && super.tryCommit(cluster, request, updatePending);
    }
  }

  /** With no worker, the panic is on the JVM's own thread. */
  @ParameterizedTest
  @ValueSource(ints = {0, 1})
  void aPanicIsTheUsualFatalEvent(int workers) throws Exception {
    ExitUtil.disableSystemExit();
    ExitUtil.resetFirstExitException();
    String site = YarnConfiguration.RM_SCHEDULER + "=" + Panicking.class.getName();
    TestCluster cluster = new TestCluster(1, TestCluster.ONE_QUEUE, site, Settings.WORKERS + "=" + workers);
    try {
      ((AsyncDispatcher) cluster.context().getDispatcher()).disableExitOnDispatchException();
      cluster.master("default").ask(1, 1024);
      TestCluster.await("the ResourceManager exits", ExitUtil::terminateCalled);
      String message = ExitUtil.getFirstExitException().getMessage();
      assertTrue(message.contains("a critical thread, Heddle,") && message.contains("planted fault"), message);
      assertTrue(message.contains(EngineException.class.getName()), message);
      assertEquals(0, cluster.usedMb("root"));
    } finally {
      cluster.stop();
    }
  }

  @Test
  void whatHadoopsCommitRefusesIsCountedAndPlacedAgain() throws Exception {
    String site = YarnConfiguration.RM_SCHEDULER + "=" + Refusing.class.getName();
    try (TestCluster cluster = new TestCluster(1, TestCluster.ONE_QUEUE, site, Settings.BOOKING + "=checked")) {
      cluster.mayRefuse = true;
      Master master = cluster.master("default").ask(3, 1024);
      TestCluster.await("it has tried again", () -> cluster.bridge().counters().refused() >= 6);
      assertEquals(List.of(), cluster.bridge().audit());
      assertEquals(0, cluster.usedMb("root"));

      ((Refusing) cluster.scheduler()).refuses = false;
      master.untilHolding(3);
    }
  }

  @Test
  void aPlacementForAnAskThatHasGoneIsGivenBack() throws Exception {
    try (TestCluster cluster = new TestCluster(1, TestCluster.ONE_QUEUE)) {
      Master holder = cluster.master("default").ask(4, 1024).untilHolding(4);
      Master fickle = cluster.master("default");
      ResourceRequest row = fickle.row(3, 1024);
      fickle.ask(row);
      Master next = cluster.master("default").ask(2, 1024);
      cluster.settle();

      // This is how things stand when an allocate call overtakes a turn. The audit must see it, too.
      row.setNumContainers(1);
      row.setNodeLabelExpression("");
      ApplicationAttemptId attempt = ApplicationAttemptId.newInstance(fickle.app, 1);
      cluster.scheduler().getApplicationAttempt(attempt).updateResourceRequests(List.of(row));
      assertEquals(3, cluster.bridge().audit().size(), "the app, its leaf and root");

      holder.release(holder.containers.subList(0, 3));
      next.untilHolding(2);
      fickle.untilHolding(1);
      cluster.settle();
      assertTrue(cluster.bridge().counters().refused() > 0);
      cluster.mayRefuse = true;
    }
  }

  @Test
  void whatHeddleCannotHonourIsRefusedAtStartUpByName() {
    String queues = "lazy-preemption-enabled=true root.default.ordering-policy=fifo-for-pending-apps";
    String site = "yarn.resourcemanager.placement-constraints.handler=scheduler"
        + " yarn.resourcemanager.opportunistic-container-allocation.enabled=true yarn.scheduler.heddle.wrokers=2";
    String message = assertThrows(RuntimeException.class,
        () -> new TestCluster(1, TestCluster.ONE_QUEUE + " " + queues, site).stop()).getMessage();
    TestCluster.parse(queues + " " + site).keySet().forEach(key -> assertTrue(message.contains(key), message));
  }

  @Test
  void anAppThatBringsItsOwnAllocatorIsRejectedByName() throws Exception {
    try (TestCluster cluster = new TestCluster(1, TestCluster.ONE_QUEUE)) {
      String key = ApplicationSchedulingConfig.ENV_APPLICATION_PLACEMENT_TYPE_CLASS;
      String message = assertThrows(YarnException.class, () -> cluster.submit(
          "default", null, app -> app.setApplicationSchedulingPropertiesMap(Map.of(key, "my.Own")))).getMessage();
      assertTrue(message.contains(key), message);
    }
  }
}
